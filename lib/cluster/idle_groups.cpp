#include "cluster/idle_groups.h"

namespace schedd {
namespace {

std::pair<std::int64_t, GroupId> spare_key(const Group& group) {
  return {group.worker ? group.worker->signature : 0, group.id};
}

}  // namespace

void IdleGroups::add(const Group& group) {
  Stock& stock = stocks_[{group.pool, group.shape}];
  if (group.kept_for) {
    stock.kept.insert(group.id);
  } else {
    stock.spare.insert(spare_key(group));
  }
}

void IdleGroups::take_out(const Group& group) {
  const auto found = stocks_.find(std::tie(group.pool, group.shape));
  if (found == stocks_.end()) return;
  Stock& stock = found->second;
  stock.kept.erase(group.id);
  stock.spare.erase(spare_key(group));
  if (stock.kept.empty() && stock.spare.empty()) stocks_.erase(found);
}

const IdleGroups::Stock* IdleGroups::find(const std::string& pool, const Shape& shape) const {
  const auto found = stocks_.find(std::tie(pool, shape));
  return found == stocks_.end() ? nullptr : &found->second;
}

std::optional<GroupId> IdleGroups::spare(const std::string& pool, const Shape& shape,
                                         std::int64_t signature) const {
  const Stock* stock = find(pool, shape);
  if (stock == nullptr) return std::nullopt;
  for (const std::int64_t wanted : {signature, std::int64_t{0}}) {
    const auto match = stock->spare.lower_bound({wanted, {}});
    if (match != stock->spare.end() && match->first == wanted) return match->second;
  }
  return std::nullopt;
}

std::optional<GroupId> IdleGroups::any(const std::string& pool, const Shape& shape) const {
  const Stock* stock = find(pool, shape);
  if (stock == nullptr) return std::nullopt;
  return stock->spare.empty() ? *stock->kept.rbegin() : stock->spare.begin()->second;
}

}  // namespace schedd
