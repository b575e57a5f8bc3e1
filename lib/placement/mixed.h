#pragma once

#include "placement/place.h"

namespace schedd {

/// Places bundles that differ: finds any plan, then looks for one that suits the strategy better.
std::variant<Plan, Refusal> place_mixed(const Shape& shape, const NodeIndex& nodes,
                                        const Preferred& preferred);

}  // namespace schedd
