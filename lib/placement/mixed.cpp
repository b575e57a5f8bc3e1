#include "placement/mixed.h"

#include <algorithm>
#include <map>

#include "placement/matching.h"
#include "placement/search.h"
#include "placement/sieve.h"

namespace schedd {
namespace {

using Hosts = std::vector<const Host*>;

/// Each try to improve on a plan that is already in hand gets this many trials at most.
constexpr std::int64_t kImprovementBudget = kSearchBudget / 5;

/// What setting a search up costs.
constexpr std::int64_t kTrialsToBeginSearch = 100;
constexpr std::int64_t kTrialsToSortBundle = 4;

std::map<NodeId, int> loads_of(const Plan& plan) {
  std::map<NodeId, int> loads;
  for (const Place& place : plan) ++loads[place.node];
  return loads;
}

int nodes_in(const Plan& plan) {
  return static_cast<int>(loads_of(plan).size());
}

int highest_load(const Plan& plan) {
  int highest = 0;
  for (const auto& [node, load] : loads_of(plan)) highest = std::max(highest, load);
  return highest;
}

/// Cheap conditions that every plan meets, which spare most hopeless searches.
bool could_fit(const Shape& shape, const Hosts& hosts) {
  Resources free;
  for (const Host* host : hosts) free += host->free.amounts();
  if (!free.covers(shape.required())) return false;
  std::map<Resources, int> kinds;
  for (const Resources& bundle : shape.bundles) ++kinds[bundle];
  const Sieve sieve(shape.bundles, hosts);
  for (auto [bundle, unplaced] : kinds) {
    const Sieve::Size size = sieve.size_of(bundle);
    for (std::size_t host = 0; unplaced > 0 && (host = sieve.next(size, host)) < hosts.size();
         ++host) {
      unplaced -= hosts[host]->free.copies_that_fit(bundle, unplaced);
    }
    if (unplaced > 0) return false;
  }
  return true;
}

/// The fewest hosts whose free amounts add up to what the shape requires.
int fewest_conceivable(const Shape& shape, const Hosts& hosts) {
  int fewest = 1;
  for (const auto& [name, required] : shape.required()) {
    std::vector<Amount> free;
    for (const Host* host : hosts) free.push_back(host->free.amounts()[name]);
    std::ranges::sort(free, std::greater<>());
    int count = 0;
    for (Amount sum; sum < required; ++count) sum += free.at(count);
    fewest = std::max(fewest, count);
  }
  return fewest;
}

Hosts roomiest_first(const Shape& shape, const Hosts& hosts) {
  const Resources required = shape.required();
  std::vector<std::pair<double, const Host*>> scored;
  for (const Host* host : hosts) {
    double coverage = 0;
    for (const auto& [name, amount] : required) {
      coverage += std::min(host->free.amounts()[name], amount).to_double() / amount.to_double();
    }
    scored.emplace_back(coverage, host);
  }
  std::ranges::stable_sort(scored, [](const auto& a, const auto& b) { return a.first > b.first; });
  Hosts sorted;
  for (const auto& [coverage, host] : scored) sorted.push_back(host);
  return sorted;
}

std::optional<Plan> on_one_host(const Shape& shape, const Hosts& hosts, std::int64_t& budget) {
  const Resources required = shape.required();
  const int count = static_cast<int>(shape.bundles.size());
  std::set<Room> tried;
  for (const Host* host : hosts) {
    if (!host->free.amounts().covers(required) || !tried.insert(host->free).second) continue;
    budget -= kTrialsToBeginSearch + count * kTrialsToSortBundle;
    auto plan = Search(shape.bundles, {host}).find({1, 1, count}, budget);
    if (plan || budget < 0) return plan;
  }
  return std::nullopt;
}

std::optional<Plan> on_own_hosts(const Shape& shape, const Hosts& matched) {
  Plan plan;
  for (std::size_t i = 0; i < matched.size(); ++i) {
    if (matched[i] == nullptr) return std::nullopt;
    plan.push_back({matched[i]->id, matched[i]->free.device_choices(shape.bundles[i]).front()});
  }
  return plan;
}

std::optional<Plan> pack(const Shape& shape, const Hosts& hosts, std::int64_t& budget) {
  std::int64_t spare = kImprovementBudget;
  if (auto plan = on_one_host(shape, hosts, spare)) return plan;

  const int count = static_cast<int>(shape.bundles.size());
  Search search(shape.bundles, roomiest_first(shape, hosts));
  std::optional<Plan> best = search.find({1, count, count}, budget);
  // Merely passing the hosts that it has filled can cost a wide group its budget.
  if (!best && budget < 0) return on_own_hosts(shape, match_one_per_host(shape.bundles, hosts));
  const int fewest = fewest_conceivable(shape, hosts);
  spare = kImprovementBudget;
  while (best && nodes_in(*best) > fewest) {
    auto better = search.find({1, nodes_in(*best) - 1, count}, spare);
    if (!better) break;
    best = std::move(better);
  }
  return best;
}

/// Moves single bundles from crowded hosts to emptier ones, unused hosts included.
void even_out(const Shape& shape, const Hosts& hosts, Plan& plan, std::int64_t& budget) {
  struct Bin {
    NodeId id;
    Room free;
    int load = 0;
  };
  std::vector<Bin> bins;
  for (const Host* host : hosts) bins.push_back({host->id, host->free});
  std::ranges::sort(bins, {}, &Bin::id);
  const auto bin_of = [&](const Place& place) {
    return std::ranges::lower_bound(bins, place.node, {}, &Bin::id);
  };
  for (std::size_t i = 0; i < plan.size(); ++i) {
    bin_of(plan[i])->free.take(shape.bundles[i], plan[i].gpus);
    ++bin_of(plan[i])->load;
  }

  for (bool moved = true; moved && budget > 0;) {
    moved = false;
    for (std::size_t i = 0; i < plan.size() && budget > 0; ++i) {
      const Resources& bundle = shape.bundles[i];
      const auto from = bin_of(plan[i]);
      if (from->load == 1) continue;
      const auto to = std::ranges::find_if(bins, [&](const Bin& bin) {
        if (bin.load + 1 >= from->load) return false;
        --budget;
        return bin.free.fits(bundle);
      });
      if (to == bins.end()) continue;
      from->free.give_back(bundle, plan[i].gpus);
      --from->load;
      ++to->load;
      plan[i] = {to->id, to->free.take_tightest(bundle)};
      moved = true;
    }
  }
}

std::optional<Plan> spread(const Shape& shape, const Hosts& hosts, std::int64_t& budget) {
  const Hosts matched = match_one_per_host(shape.bundles, hosts);
  if (auto plan = on_own_hosts(shape, matched)) return plan;

  const int count = static_cast<int>(shape.bundles.size());
  const int most = count - static_cast<int>(std::ranges::count(matched, nullptr));
  Search search(shape.bundles, roomiest_first(shape, hosts));
  std::optional<Plan> best = search.find({1, count, count}, budget);
  if (!best) return std::nullopt;
  std::int64_t to_even_out = 2 * kImprovementBudget;
  even_out(shape, hosts, *best, to_even_out);

  std::int64_t spare = kImprovementBudget;
  const auto improve = [&](const SearchBounds& bounds) {
    auto better = search.find(bounds, spare);
    if (!better) return false;
    best = std::move(better);
    even_out(shape, hosts, *best, to_even_out);
    return true;
  };
  while (nodes_in(*best) < most) {
    if (!improve({nodes_in(*best) + 1, count, count})) break;
  }
  while ((highest_load(*best) - 1) * nodes_in(*best) >= count) {
    if (!improve({nodes_in(*best), count, highest_load(*best) - 1})) break;
  }
  return best;
}

}  // namespace

std::variant<Plan, Refusal> place_mixed(const Shape& shape, const Hosts& hosts) {
  if (!could_fit(shape, hosts)) return Refusal::no_room;

  std::int64_t budget = kSearchBudget;
  std::optional<Plan> plan;
  switch (shape.strategy) {
    case Strategy::pack: plan = pack(shape, hosts, budget); break;
    case Strategy::spread: plan = spread(shape, hosts, budget); break;
    case Strategy::strict_pack: plan = on_one_host(shape, hosts, budget); break;
    case Strategy::strict_spread:
      plan = on_own_hosts(shape, match_one_per_host(shape.bundles, hosts));
      break;
  }
  if (plan) return std::move(*plan);
  return budget < 0 ? Refusal::budget_spent : Refusal::no_room;
}

}  // namespace schedd
