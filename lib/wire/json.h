#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace schedd::wire {

using Json = nlohmann::json;

/// What becomes of a number such as 3.10, or of a whole one beyond 64 bits.
enum class Decimals {
  /// The text that was typed.
  as_text,
  /// The same, in a binary value, which tells it from text. number_in() reads it.
  as_typed,
};

/// Refuses bad syntax, bad UTF-8, repeated keys and deep nesting as bad input.
Json parse_json(std::string_view text, Decimals decimals = Decimals::as_typed);
/// Unset if the value is not a number.
std::optional<double> number_in(const Json& value);
/// Never throws: bad UTF-8 is replaced.
std::string dump(const Json& value);

}  // namespace schedd::wire
