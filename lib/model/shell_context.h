#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace schedd {

/// Follows the quoting of a POSIX shell script, to say how a variable is referred to as one word at
/// some place in it. A mistake here can spoil the quoting, but never puts a value in the script.
class ShellContext {
 public:
  explicit ShellContext(std::string_view script) : script_(script) {}

  /// What to put at `offset`, which must not be less than in the last call. Unset after a `$` or a
  /// backslash, where braces are the shell's own. Refuses a here-document that expands nothing.
  std::optional<std::string> reference_at(std::size_t offset, const std::string& variable,
                                          bool is_number);

 private:
  enum class Within {
    code,
    /// Where a `)` ends a pattern.
    case_body,
    backquotes,
    single_quotes,
    /// `$'...'`, in which a backslash escapes.
    dollar_quotes,
    double_quotes,
    arithmetic,
    comment,
    here_document,
    quoted_here_document
  };

  void step();
  void step_in_code();
  void step_in_here_document();
  /// Takes an escape, or the start of a substitution, if one is next.
  bool step_into_expansion();
  void read_here_word();
  bool take(std::string_view text);
  bool is_keyword(std::string_view word) const;
  bool enter(std::string_view opening, Within within);
  bool leave(std::string_view closing);

  std::string_view script_;
  std::size_t at_ = 0;
  std::vector<Within> nesting_{Within::code};
  /// The word that ends the here-document that is open, or that starts on the next line.
  std::string here_word_;
  std::optional<Within> coming_document_;
};

}  // namespace schedd
