#include "placement/sieve.h"

#include <algorithm>

namespace schedd {
namespace {

/// The most GPU that one bundle could have: all the unused devices, or part of one.
Amount usable_gpu(const Room& room) {
  const auto unused = std::ranges::count(room.devices(), kOne);
  if (unused > 0 || room.devices().empty()) return Amount::whole(unused);
  return *std::ranges::max_element(room.devices());
}

}  // namespace

Sieve::Sieve(const std::vector<Resources>& bundles, const std::vector<const Host*>& hosts)
    : hosts_(hosts.size()) {
  Resources all;
  for (const Resources& bundle : bundles) all += bundle;
  for (const auto& [name, amount] : all) names_.push_back(name);

  amounts_.reserve(hosts_ * names_.size());
  most_.resize((hosts_ / kHostsInBlock + 1) * names_.size());
  for (std::size_t host = 0; host < hosts_; ++host) {
    const Room& room = hosts[host]->free;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const Amount amount = names_[i] == kGpu ? usable_gpu(room) : room.amounts()[names_[i]];
      double& most = most_[host / kHostsInBlock * names_.size() + i];
      most = std::max(most, amounts_.emplace_back(amount.to_double()));
    }
  }
}

Sieve::Size Sieve::size_of(const Resources& bundle) const {
  Size size;
  size.reserve(names_.size());
  for (const std::string& name : names_) size.push_back(bundle[name].to_double());
  return size;
}

bool Sieve::covers(const std::vector<double>& rows, std::size_t row, const Size& size) {
  for (std::size_t i = 0; i < size.size(); ++i) {
    if (rows[row * size.size() + i] < size[i]) return false;
  }
  return true;
}

std::size_t Sieve::next(const Size& size, std::size_t from) const {
  while (from < hosts_ && !may_fit(size, from)) {
    ++from;
    while (from % kHostsInBlock == 0 && from < hosts_ && !covers(most_, from / kHostsInBlock, size))
      from += kHostsInBlock;
  }
  return std::min(from, hosts_);
}

}  // namespace schedd
