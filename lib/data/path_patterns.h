#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace schedd::data {

/// As in a shell, and `**` between slashes stands for any number of folders.
bool matches_glob(std::string_view pattern, std::string_view path);

/// The rules of .gitignore files, as gitignore(5) gives them.
class IgnoreRules {
 public:
  /// `folder` is where the file is: empty, or a relative path that ends with a slash.
  void add(const std::string& folder, std::string_view content);
  /// Takes no account of the folders above `path`: one that is ignored is not to be entered.
  bool ignores(std::string_view path, bool is_folder) const;

  std::size_t size() const { return rules_.size(); }
  /// Forgets the rules that were added since there were `size`.
  void shrink_to(std::size_t size) { rules_.resize(size); }

 private:
  struct Rule {
    std::string folder;
    std::string pattern;
    bool is_exception = false;
    bool is_for_folders = false;
  };

  std::vector<Rule> rules_;
};

}  // namespace schedd::data
