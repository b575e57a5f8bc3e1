#pragma once

#include <functional>
#include <string>

namespace schedd::helper {

/// `a{b,c}` gives `ab` and `ac`, and `{008..011}` those numbers. Refuses too many before it gives
/// any.
void for_each_spelling(const std::string& pattern,
                       const std::function<void(const std::string&)>& take);

inline bool has_wildcards(std::string_view pattern) {
  return pattern.find_first_of("*?[") != std::string_view::npos;
}

}  // namespace schedd::helper
