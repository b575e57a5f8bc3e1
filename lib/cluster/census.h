#pragma once

#include <array>
#include <map>

#include "model/records.h"

namespace schedd {

/// How many live groups are in each state and what they ask for, so that showing that does not
/// take a look at each.
class Census {
 public:
  struct Count {
    std::int64_t groups = 0;
    Resources required;
  };
  using ByState = std::array<Count, static_cast<std::size_t>(GroupState::removed)>;

  /// A group must be taken out before its state changes.
  void add(const Group& group);
  void take_out(const Group& group);

  /// Those that users have named have the pool "".
  const std::map<std::string, ByState>& by_pool() const { return by_pool_; }
  const ByState& of_pool(const std::string& pool) const;
  /// Once it has no group.
  void forget(const std::string& pool) { by_pool_.erase(pool); }

 private:
  std::map<std::string, ByState> by_pool_;
};

}  // namespace schedd
