#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/amount.h"

namespace schedd {

inline constexpr std::string_view kCpu = "cpu";
inline constexpr std::string_view kGpu = "gpu";
inline constexpr std::string_view kMemory = "memory";

/// Amounts by resource name, in order of name. Zeros are never held.
class Resources {
 public:
  using Entry = std::pair<std::string, Amount>;

  Amount operator[](std::string_view name) const;
  void set(std::string_view name, Amount amount);

  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  bool covers(const Resources& wanted) const;
  Resources& operator+=(const Resources& other);
  Resources& operator-=(const Resources& other);
  /// `times` is above 0.
  Resources operator*(std::int64_t times) const;

  auto operator<=>(const Resources&) const = default;

 private:
  std::vector<Entry> entries_;
};

/// `cpu`, `gpu` and `memory` in lower case; any other name as it is. Refuses a malformed one.
std::string canonical_resource_name(std::string_view name);
/// Reads an amount of the resource with this canonical name, by that resource's rules.
Amount parse_amount(std::string_view name, std::string_view text);

std::string format_amount(std::string_view name, Amount amount);
/// For people: `cpu=2,gpu=1,memory=4GiB`.
std::string to_string(const Resources& resources);

}  // namespace schedd
