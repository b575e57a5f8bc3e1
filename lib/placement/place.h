#pragma once

#include <cstdint>
#include <variant>

#include "model/shape.h"
#include "placement/node_index.h"

namespace schedd {

enum class Refusal { no_room, budget_spent };

/// How many times a search may try a bundle on a node. Bundles that are all alike need no search.
inline constexpr std::int64_t kSearchBudget = 500'000;

/// Chooses a host and devices for every bundle of `shape`, or says why there are none.
/// Changes nothing: the caller books the plan.
std::variant<Plan, Refusal> place(const Shape& shape, const NodeIndex& nodes,
                                  const Preferred& preferred = {});

}  // namespace schedd
