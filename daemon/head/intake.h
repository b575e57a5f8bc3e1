#pragma once

#include <deque>

#include "head/committer.h"

namespace schedd::head {

/// The line in which agents' requests wait while the head is busy, so that users' need not.
///
/// Sockets are read in the order that they became ready, and every answer waits for a commit. If
/// each of 10,000 agents were served as it was read, a user would wait behind them all, and then
/// for the commit of all their news.
class Intake {
 public:
  using Time = std::chrono::microseconds;
  /// It is told how long it has waited.
  using Work = std::function<void(Time)>;

  /// What has waited for `patience` goes on however far behind the commits are.
  Intake(net::Loop& loop, Committer& committer, Time patience);

  /// Does it now, or after all that was taken before.
  void take(Work work);

 private:
  struct Waiting {
    Work work;
    Time since;
  };

  void give_turn();
  void await_turn();

  Committer& committer_;
  Time patience_;
  std::deque<Waiting> line_;
  /// On work that was done at once, since `period_began_`.
  Time spent_{};
  Time period_began_{};
  net::Timer next_turn_;
};

}  // namespace schedd::head
