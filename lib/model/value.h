#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace schedd {

/// A parameter or a result, kept exactly as it was written.
struct Value {
  std::string text;
  /// Whether the text is itself JSON: a number, a boolean, null, a list or an object.
  bool literal = false;

  /// Typed text: one that reads as a JSON number or boolean is one.
  static Value typed(std::string_view text);
  /// The same, but also takes the ways in which programs print measurements: `.5`, `+3`, `nan`,
  /// `-inf`.
  static Value measured(std::string_view text);

  /// Unset for all but finite numbers.
  std::optional<double> number() const;
  bool is_non_finite() const;

  bool operator==(const Value&) const = default;
};

using Values = std::map<std::string, Value>;

/// "NaN", "Infinity" or "-Infinity", if the word is some spelling of one.
std::optional<std::string_view> non_finite_name(std::string_view word);

/// The bytes of all names and texts.
std::size_t size_of(const Values& values);

/// An order for sorting results: numbers, then other text, then NaN and infinities, then what is
/// missing (null). `descending` reverses only within the first two.
bool sorts_before(const Value* a, const Value* b, bool descending);

}  // namespace schedd
