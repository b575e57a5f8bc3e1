#include "placement/place.h"

#include "placement/mixed.h"
#include "placement/uniform.h"

namespace schedd {

std::variant<Plan, Refusal> place(const Shape& shape, const NodeIndex& nodes,
                                  const Preferred& preferred) {
  if (shape.bundles.size() == 1) {
    const Resources& bundle = shape.bundles.front();
    const Host* host = nodes.tightest_fit(shape, bundle, preferred);
    if (host == nullptr) return Refusal::no_room;
    return Plan{{host->id, host->free.device_choices(bundle).front()}};
  }
  if (!shape.uniform()) return place_mixed(shape, nodes, preferred);
  if (auto plan = place_uniform(shape, nodes, preferred)) return std::move(*plan);
  return Refusal::no_room;
}

}  // namespace schedd
