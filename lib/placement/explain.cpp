#include "placement/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/text.h"
#include "model/unix_users.h"
#include "placement/matching.h"

namespace schedd {
namespace {

using Hosts = std::vector<const Host*>;

std::string no_match(const Shape& shape, const NodeIndex& nodes) {
  if (nodes.hosts().empty()) return "no node has joined the cluster";
  if (nodes.candidates({}, {}).empty()) return "every node is lost, unfit, draining or drained";
  std::vector<std::string> selectors;
  for (const Selector& selector : shown_selectors(shape)) selectors.push_back(to_string(selector));
  if (!selectors.empty()) return "no node that is up matches " + join(selectors, " and ");
  return "it is to run as a Unix user of its own, and no node that is up has an agent that is root";
}

const Host& richest_in(std::string_view resource, const Hosts& hosts) {
  return **std::ranges::max_element(
      hosts, {}, [&](const Host* host) { return host->total.amounts()[resource]; });
}

std::string missing_resource(const std::string& name, const Hosts& hosts) {
  std::set<std::string> known{std::string(kCpu), std::string(kGpu), std::string(kMemory)};
  for (const Host* host : hosts) {
    for (const auto& entry : host->total.amounts()) known.insert(entry.first);
  }
  const auto near =
      known.contains(name) ? std::nullopt : nearest(name, {known.begin(), known.end()});
  const Host& largest = richest_in(near.value_or(std::string(kCpu)), hosts);
  return fmt::format("no node has the resource '{}'{}; the largest node, {}, has {}", name,
                     near ? fmt::format(" (did you mean '{}'?)", *near) : "", largest.name,
                     to_string(largest.total.amounts()));
}

/// Why no single node, even empty, holds `wanted`.
std::optional<std::string> too_large(const Resources& wanted, const Hosts& hosts) {
  const auto holds = [&](const Host* host) { return host->total.amounts().covers(wanted); };
  if (std::ranges::any_of(hosts, holds)) return std::nullopt;
  for (const auto& [name, amount] : wanted) {
    const Host& largest = richest_in(name, hosts);
    const Amount most = largest.total.amounts()[name];
    if (most.is_zero()) return missing_resource(name, hosts);
    if (most < amount) {
      return fmt::format("needs {}={} on one node, but the largest node, {}, has {}={}", name,
                         format_amount(name, amount), largest.name, name,
                         format_amount(name, most));
    }
  }
  return fmt::format("no single node has all of {}", to_string(wanted));
}

std::string too_few_nodes(const Shape& shape, const Hosts& hosts) {
  const std::size_t count = shape.bundles.size();
  if (shape.per_node > 0) {
    const auto fitting = std::ranges::count_if(hosts, [&](const Host* host) {
      return host->free.copies_that_fit(shape.bundles.front(), shape.per_node) == shape.per_node;
    });
    return fmt::format("needs {} with room for {} x {}, and {} fit",
                       count_of((count + shape.per_node - 1) / shape.per_node, "node"),
                       shape.per_node, to_string(shape.bundles.front()), fitting);
  }
  const auto unmatched = std::ranges::count(match_one_per_host(shape.bundles, hosts), nullptr);
  return fmt::format("STRICT_SPREAD needs {}, and {} fit", count_of(count, "node"),
                     count - unmatched);
}

/// What is short among the free resources of the hosts that the shape may use.
std::string shortage(const Shape& shape, const NodeIndex& nodes) {
  const bool several = shape.bundles.size() > 1;
  if (several && (shape.per_node > 0 || shape.strategy == Strategy::strict_spread)) {
    return too_few_nodes(shape, nodes.candidates(shape, least_of(shape)));
  }
  const Resources required = shape.required();
  const Resources free = nodes.free_for(shape);
  for (const auto& [name, amount] : required) {
    if (free[name] >= amount) continue;
    return fmt::format("needs {}={}, and {} is available", name, format_amount(name, amount),
                       format_amount(name, free[name]));
  }
  if (!several || shape.strategy == Strategy::strict_pack) {
    return fmt::format("no single node has room for {}", describe_bundles(shape.bundles));
  }
  return fmt::format("there is enough in all, but not in pieces that hold {}",
                     describe_bundles(shape.bundles));
}

std::string why_never(const Shape& shape, const NodeIndex& empty) {
  const Hosts hosts = empty.candidates(shape, {});
  if (hosts.empty()) return no_match(shape, empty);
  std::set<Resources> pieces(shape.bundles.begin(), shape.bundles.end());
  if (shape.strategy == Strategy::strict_pack) pieces = {shape.required()};
  for (const Resources& piece : pieces) {
    if (auto why = too_large(piece, hosts)) return std::move(*why);
  }
  return "the cluster is too small: " + shortage(shape, empty);
}

/// What to add to a reason if the shape is kept from nodes that its user's selectors would admit.
std::string scope_of(const Shape& shape, const NodeIndex& nodes) {
  if (!needs_root_agent(shape)) return "";
  const Shape asked{.selectors = shown_selectors(shape)};
  const std::size_t usable = nodes.candidates(shape, {}).size();
  const bool is_said_already = usable == 0 && asked.selectors.empty();
  if (is_said_already || usable == nodes.candidates(asked, {}).size()) return "";
  return " (among the nodes whose agents are root, since it is to run as a Unix user of its own)";
}

}  // namespace

bool fits_when_empty(const Shape& shape, const NodeIndex& empty) {
  const auto result = place(shape, empty);
  const auto* refusal = std::get_if<Refusal>(&result);
  return refusal == nullptr || *refusal != Refusal::no_room;
}

Explanation explain(const Shape& shape, const NodeIndex& nodes, const NodeIndex& empty,
                    Refusal refusal) {
  if (refusal == Refusal::budget_spent) {
    return {
        fmt::format("the search for a placement ran out of its budget of {} trials; it is "
                    "tried again when room is freed, and fewer kinds of bundle make it easier",
                    kSearchBudget)};
  }
  const std::string scope = scope_of(shape, nodes);
  if (!fits_when_empty(shape, empty)) return {why_never(shape, empty) + scope, true};
  return {"waiting for room: " + shortage(shape, nodes) + scope};
}

}  // namespace schedd
