#include "cluster/interior.h"

namespace schedd {
namespace {

constexpr const char* kIndexLabel = "bundle";

NodeId host_of(int bundle) {
  return NodeId{bundle + 1};
}

}  // namespace

Interior::Interior(const std::vector<Resources>& bundles) : ranks_in_(bundles.size()) {
  for (int i = 0; i < std::ssize(bundles); ++i) {
    bundles_.put({.id = host_of(i),
                  .labels = {{kIndexLabel, std::to_string(i)}},
                  .total = Room(bundles[i]),
                  .free = Room(bundles[i])});
  }
}

Shape Interior::demand_of(const JobSpec& spec, bool captured) {
  Shape demand{.bundles = spec.shape.bundles, .strategy = Strategy::spread};
  if (spec.bundle_index) {
    demand.selectors.push_back(
        {.key = kIndexLabel, .values = {std::to_string(*spec.bundle_index)}});
  }
  if (captured) demand.selectors.push_back({.key = kIndexLabel, .negated = true, .values = {"0"}});
  return demand;
}

std::optional<std::vector<Seat>> Interior::find_seats(const Shape& demand,
                                                      const RoomLimit& limit) const {
  auto result = place(demand, bundles_, {.limit = limit});
  Plan* plan = std::get_if<Plan>(&result);
  if (plan == nullptr) return std::nullopt;
  std::vector<Seat> seats;
  for (Place& place : *plan) {
    seats.push_back({static_cast<int>(place.node.value - 1), std::move(place.gpus)});
  }
  return seats;
}

RoomLimit Interior::spare_beside(const Shape& demand,
                                 const std::vector<std::pair<Resources, Seat>>& staying) const {
  NodeIndex empty;
  for (auto [id, host] : bundles_.hosts()) {
    host.free = host.total;
    empty.put(std::move(host));
  }
  NodeIndex then = empty;
  for (const auto& [rank, seat] : staying) then.book(rank, {host_of(seat.bundle), seat.gpus});
  auto result = place(demand, then);
  if (!std::holds_alternative<Plan>(result)) result = place(demand, empty);
  const Plan* plan = std::get_if<Plan>(&result);
  if (plan == nullptr) return {};

  std::map<NodeId, Room> spare;
  for (std::size_t i = 0; i < plan->size(); ++i) {
    const auto& [host, gpus] = (*plan)[i];
    spare.try_emplace(host, then.at(host).free).first->second.take_up_to(demand.bundles[i], gpus);
  }
  return [spare = std::move(spare)](NodeId host) {
    return spare.contains(host) ? std::optional(spare.at(host)) : std::nullopt;
  };
}

void Interior::occupy(const std::vector<Resources>& ranks, const std::vector<Seat>& seats) {
  for (std::size_t i = 0; i < seats.size(); ++i) {
    bundles_.book(ranks[i], {host_of(seats[i].bundle), seats[i].gpus});
    ++ranks_in_.at(seats[i].bundle);
  }
  ++attempts_;
}

void Interior::vacate(const std::vector<Resources>& ranks, const std::vector<Seat>& seats) {
  for (std::size_t i = 0; i < seats.size(); ++i) {
    bundles_.release(ranks[i], {host_of(seats[i].bundle), seats[i].gpus});
    --ranks_in_.at(seats[i].bundle);
  }
  --attempts_;
}

void Interior::set_open(int bundle, bool open) {
  bundles_.set_open(host_of(bundle), open);
}

}  // namespace schedd
