#pragma once

#include <string>
#include <string_view>

namespace schedd::wire {

/// JSON for the records, messages and views of lib/model, member by member.
template <typename T>
std::string encode(const T& value);

/// Reads what encode() wrote. Unknown fields are passed over and missing ones keep their defaults,
/// so releases can add fields. A wrong type is bad input.
template <typename T>
T decode(std::string_view json);

}  // namespace schedd::wire
