#pragma once

#include <string>
#include <string_view>

namespace schedd::wire {

/// Comes with text copied from a web page, and looks like a space.
inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

/// A text file's content as UTF-8 without a byte-order mark. UTF-16 is known by its mark; anything
/// else that is not UTF-8 is refused, with the line.
std::string to_utf8(const std::string& file, std::string_view content);

}  // namespace schedd::wire
