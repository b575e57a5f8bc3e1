#pragma once

#include <vector>

#include "placement/node_index.h"

namespace schedd {

/// Passes quickly over the hosts that are too small for a bundle. Without it, a thousand kinds of
/// bundle on ten thousand hosts take ten million of Room::fits.
class Sieve {
 public:
  /// A bundle's amounts, in the sieve's order.
  using Size = std::vector<double>;

  Sieve(const std::vector<Resources>& bundles, const std::vector<const Host*>& hosts);

  Size size_of(const Resources& bundle) const;
  /// False only if it does not fit.
  bool may_fit(const Size& size, std::size_t host) const { return covers(amounts_, host, size); }
  /// The first host from `from` on that it may fit on, or the number of hosts.
  std::size_t next(const Size& size, std::size_t from) const;

 private:
  static constexpr std::size_t kHostsInBlock = 64;

  static bool covers(const std::vector<double>& rows, std::size_t row, const Size& size);

  std::size_t hosts_;
  std::vector<std::string> names_;
  /// A row for each host, and one with the most of each resource for each block of hosts.
  std::vector<double> amounts_;
  std::vector<double> most_;
};

}  // namespace schedd
