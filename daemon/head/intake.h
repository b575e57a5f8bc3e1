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

  /// Each does it now, or after all of its kind that was taken before. `bytes` is what it holds.
  void take(Work work, std::size_t bytes) { add(others_, {std::move(work), bytes}); }
  /// These go first, and never wait for a commit: an agent that is joining has less patience.
  void take_join(Work work, std::size_t bytes) { add(joins_, {std::move(work), bytes}); }
  /// Whether something has waited for longer than its patience, so that agents may seem silent.
  bool is_overrun() const;

 private:
  struct Waiting {
    Work work;
    std::size_t bytes = 0;
    Time since{};
  };
  using Line = std::deque<Waiting>;

  void add(Line& line, Waiting waiting);
  void serve_first_of(Line& line);
  void give_turn();
  void await_turn();

  Committer& committer_;
  Time patience_;
  Line joins_;
  Line others_;
  std::size_t bytes_ = 0;
  /// The next turn is when the next batch is taken, or patience runs out.
  bool awaits_batch_ = false;
  /// On work that was done at once, since `period_began_`.
  Time spent_{};
  Time period_began_{};
  net::Timer next_turn_;
};

}  // namespace schedd::head
