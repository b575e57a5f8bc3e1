#pragma once

#include <map>
#include <set>

#include "node/ledger.h"
#include "world.h"

namespace schedd::test {

/// An agent's real ledger without its processes: ranks run until the test ends them. It checks that
/// none starts twice, and that a slot runs one at a time.
class SimulatedAgent {
 public:
  /// Reports to the head and, unless its answer is lost, follows its orders.
  void sync(World& world, const std::string& node, bool answer_is_lost = false);
  /// A rank that was told to stop ends as stopped, whatever the code.
  void exit(RankKey key, int code);
  void exit_all();
  void tick() { follow(ledger_.on_tick()); }

  const std::map<RankKey, Launch>& running() const { return running_; }

 private:
  void follow(const Instructions& instructions);

  Ledger ledger_;
  std::map<RankKey, Launch> running_;
  std::set<RankKey> stopping_;
  std::set<RankKey> ever_started_;
  std::map<RankKey, GroupId> slots_;
  std::int64_t version_ = 0;
};

}  // namespace schedd::test
