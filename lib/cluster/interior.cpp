#include "cluster/interior.h"

#include "placement/place.h"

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

std::optional<std::vector<Seat>> Interior::find_seats(const Shape& demand) const {
  auto result = place(demand, bundles_);
  Plan* plan = std::get_if<Plan>(&result);
  if (plan == nullptr) return std::nullopt;
  std::vector<Seat> seats;
  for (Place& place : *plan) {
    seats.push_back({static_cast<int>(place.node.value - 1), std::move(place.gpus)});
  }
  return seats;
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
