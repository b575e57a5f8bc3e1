#pragma once

#include <string>

#include "placement/place.h"

namespace schedd {

struct Explanation {
  std::string sentence;
  /// The shape would not fit even if the open nodes were empty.
  bool needs_other_nodes = false;
};

/// Says in a user's terms why place() refused the shape. `empty` has the same hosts with nothing
/// booked.
Explanation explain(const Shape& shape, const NodeIndex& nodes, const NodeIndex& empty,
                    Refusal refusal);

/// Whether a plan may exist once everything now booked on the open hosts has gone.
bool fits_when_empty(const Shape& shape, const NodeIndex& empty);

}  // namespace schedd
