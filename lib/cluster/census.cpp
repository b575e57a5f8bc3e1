#include "cluster/census.h"

namespace schedd {

void Census::add(const Group& group) {
  Count& count = by_pool_[group.pool].at(static_cast<std::size_t>(group.state));
  ++count.groups;
  for (const Resources& bundle : group.shape.bundles) count.required += bundle;
}

void Census::take_out(const Group& group) {
  Count& count = by_pool_.at(group.pool).at(static_cast<std::size_t>(group.state));
  --count.groups;
  for (const Resources& bundle : group.shape.bundles) count.required -= bundle;
}

const Census::ByState& Census::of_pool(const std::string& pool) const {
  static const ByState none;
  const auto found = by_pool_.find(pool);
  return found == by_pool_.end() ? none : found->second;
}

}  // namespace schedd
