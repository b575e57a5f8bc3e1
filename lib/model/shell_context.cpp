#include "model/shell_context.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace schedd {

std::optional<std::string> ShellContext::reference_at(std::size_t offset,
                                                      const std::string& variable, bool is_number) {
  while (at_ < offset) step();
  const Within within = nesting_.back();
  const bool after_dollar = offset > 0 && script_[offset - 1] == '$';
  if (at_ > offset || (after_dollar && within != Within::single_quotes)) return std::nullopt;
  switch (within) {
    case Within::code:
    case Within::case_body:
    case Within::backquotes: return fmt::format("\"${{{}}}\"", variable);
    case Within::single_quotes: return fmt::format("'\"${{{}}}\"'", variable);
    case Within::dollar_quotes: return fmt::format("'\"${{{}}}\"$'", variable);
    case Within::arithmetic:
      // Bash would run what is in the subscript of a value such as a[$(...)].
      if (!is_number)
        return fmt::format("${{{0}_AS_NUMBER?the value of {0} is not a number}}", variable);
      return fmt::format("${{{}}}", variable);
    case Within::quoted_here_document:
      bad_input(
          "a placeholder cannot be filled in a here-document whose {} is in quotes; take the "
          "quotes off, or read the variable {}",
          quote(here_word_), variable);
    default: return fmt::format("${{{}}}", variable);
  }
}

bool ShellContext::take(std::string_view text) {
  if (!script_.substr(at_).starts_with(text)) return false;
  at_ += text.size();
  return true;
}

bool ShellContext::enter(std::string_view opening, Within within) {
  if (!take(opening)) return false;
  nesting_.push_back(within);
  return true;
}

bool ShellContext::leave(std::string_view closing) {
  if (nesting_.size() == 1 || !take(closing)) return false;
  nesting_.pop_back();
  return true;
}

bool ShellContext::step_into_expansion() {
  if (script_[at_] == '\\') {
    at_ = std::min(at_ + 2, script_.size());
    return true;
  }
  // Its second bracket opens a level like any other.
  if (script_.substr(at_).starts_with("$((")) return enter("$(", Within::arithmetic);
  return enter("$(", Within::code) || enter("`", Within::backquotes);
}

void ShellContext::step() {
  switch (nesting_.back()) {
    case Within::code:
    case Within::case_body:
    case Within::backquotes: return step_in_code();
    case Within::here_document:
    case Within::quoted_here_document: return step_in_here_document();
    case Within::single_quotes:
      if (leave("'")) return;
      break;
    case Within::dollar_quotes:
      if (leave("'") || take("\\\\") || take("\\'")) return;
      break;
    case Within::double_quotes:
      if (leave("\"") || step_into_expansion()) return;
      break;
    case Within::arithmetic:
      if (leave(")") || enter("(", Within::arithmetic) || step_into_expansion()) return;
      break;
    case Within::comment:
      if (script_[at_] == '\n') return nesting_.pop_back();
      break;
  }
  ++at_;
}

/// Whether `word` is next, at the start of a command.
bool ShellContext::is_keyword(std::string_view word) const {
  if (!script_.substr(at_).starts_with(word)) return false;
  const std::string_view after = script_.substr(at_ + word.size(), 1);
  const std::string_view before =
      script_.substr(0, script_.substr(0, at_).find_last_not_of(" \t") + 1);
  const bool starts_command =
      before.empty() || std::string_view("\n;&|({").find(before.back()) != std::string_view::npos ||
      before.ends_with("do") || before.ends_with("then") || before.ends_with("else");
  return starts_command && after.find_first_not_of(" \t\n;)`") == std::string_view::npos;
}

void ShellContext::step_in_code() {
  const Within within = nesting_.back();
  const bool starts_word =
      at_ == 0 || std::string_view(" \t\n;&|(").find(script_[at_ - 1]) != std::string_view::npos;
  if (within == Within::case_body ? is_keyword("esac") && leave("esac")
                                  : leave(within == Within::backquotes ? "`" : ")"))
    return;
  if (step_into_expansion() || enter("$'", Within::dollar_quotes) ||
      enter("'", Within::single_quotes) || enter("\"", Within::double_quotes) ||
      (starts_word && enter("#", Within::comment)) || take("<<<") ||
      (is_keyword("case") && enter("case", Within::case_body)) ||
      enter("(", script_.substr(at_).starts_with("((") ? Within::arithmetic : Within::code)) {
    return;
  }
  if (take("<<-") || take("<<")) return read_here_word();
  if (script_[at_++] == '\n' && coming_document_) {
    nesting_.push_back(*std::exchange(coming_document_, std::nullopt));
  }
}

void ShellContext::read_here_word() {
  const std::size_t begin = std::min(script_.find_first_not_of(" \t", at_), script_.size());
  at_ = std::min(script_.find_first_of(" \t\n;&|<>)", begin), script_.size());
  here_word_ = script_.substr(begin, at_ - begin);
  const bool quoted =
      std::erase_if(here_word_, [](char c) { return c == '\'' || c == '"' || c == '\\'; }) > 0;
  coming_document_ = quoted ? Within::quoted_here_document : Within::here_document;
}

void ShellContext::step_in_here_document() {
  if (script_[at_ - 1] == '\n') {
    const std::string_view line = script_.substr(at_, script_.find('\n', at_) - at_);
    if (trim(line) == here_word_ && leave(line)) return;
  }
  if (nesting_.back() == Within::quoted_here_document || !step_into_expansion()) ++at_;
}

}  // namespace schedd
