#include "placement/search.h"

#include <algorithm>
#include <numeric>

namespace schedd {
namespace {

/// The largest part of the best host's free amount that the bundle needs of any resource.
double weight_of(const Resources& bundle, const Resources& most_free) {
  double weight = 0;
  for (const auto& [name, amount] : bundle) {
    weight = std::max(weight, amount.to_double() / std::max(most_free[name], amount).to_double());
  }
  return weight;
}

}  // namespace

Search::Search(const std::vector<Resources>& bundles, std::vector<const Host*> hosts)
    : bundles_(bundles), hosts_(std::move(hosts)), order_(bundles.size()) {
  Resources most_free;
  for (const Host* host : hosts_) {
    bins_.push_back({host->free});
    for (const auto& [name, amount] : host->free.amounts()) {
      if (amount > most_free[name]) most_free.set(name, amount);
    }
  }
  std::vector<double> weights;
  weights.reserve(bundles_.size());
  for (const Resources& bundle : bundles_) weights.push_back(weight_of(bundle, most_free));
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, [&](std::size_t a, std::size_t b) {
    return std::tie(weights[a], bundles_[a]) > std::tie(weights[b], bundles_[b]);
  });
}

std::optional<Plan> Search::find(const SearchBounds& bounds, std::int64_t& budget) {
  bounds_ = bounds;
  budget_ = budget;
  plan_.assign(bundles_.size(), {});
  const bool found = extend(0, 0);
  budget = budget_;
  return found ? std::optional(plan_) : std::nullopt;
}

bool Search::may_use(const Bin& bin, std::size_t depth) const {
  if (bin.load == 0) return bins_used_ < bounds_.most_nodes;
  const auto left_after_this = static_cast<int>(order_.size() - depth - 1);
  return bin.load < bounds_.most_per_node && bins_used_ + left_after_this >= bounds_.fewest_nodes;
}

bool Search::extend(std::size_t depth, std::size_t previous_bin) {
  if (depth == order_.size()) return true;
  const Resources& bundle = bundles_[order_[depth]];
  // Equal bundles are interchangeable, and so are equal bins: one order of each is enough.
  const bool like_previous = depth > 0 && bundle == bundles_[order_[depth - 1]];
  const Bin* last_tried = nullptr;
  for (std::size_t i = like_previous ? previous_bin : 0; i < bins_.size(); ++i) {
    if (--budget_ < 0) return false;
    const Bin& bin = bins_[i];
    if (!may_use(bin, depth) || !bin.free.fits(bundle)) continue;
    if (last_tried != nullptr && *last_tried == bin) continue;
    if (try_bin(depth, i)) return true;
    last_tried = &bin;
  }
  return false;
}

/// Leaves the bins as it found them, so that find() can be called again.
bool Search::try_bin(std::size_t depth, std::size_t bin_index) {
  const Resources& bundle = bundles_[order_[depth]];
  Bin& bin = bins_[bin_index];
  for (std::vector<int>& gpus : bin.free.device_choices(bundle)) {
    // Taking and giving back costs several times as much as finding that a bundle does not fit.
    budget_ -= 3;
    bin.free.take(bundle, gpus);
    if (bin.load++ == 0) ++bins_used_;
    const bool completed = extend(depth + 1, bin_index);
    if (--bin.load == 0) --bins_used_;
    bin.free.give_back(bundle, gpus);
    if (completed) {
      plan_[order_[depth]] = {hosts_[bin_index]->id, std::move(gpus)};
      return true;
    }
  }
  return false;
}

}  // namespace schedd
