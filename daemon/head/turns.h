#pragma once

#include <chrono>
#include <deque>
#include <unordered_map>

#include "net/loop.h"

namespace schedd::head {

/// Shares the loop's time among senders. Work is done at once until its sender has had a turn's
/// worth; the rest waits, in order, while the loop looks for everybody else's. So a sender is
/// slowed only by the time that others need.
class Turns {
 public:
  using Sender = std::size_t;

  explicit Turns(net::Loop& loop) : next_round_(loop) {}

  void take(Sender sender, net::Callback work);

 private:
  using Time = std::chrono::microseconds;

  void give_round();
  void await_round();

  /// Since `period_began_`, by those who have no line.
  std::unordered_map<Sender, Time> spent_;
  Time period_began_{};
  std::unordered_map<Sender, std::deque<net::Callback>> lines_;
  net::Timer next_round_;
};

}  // namespace schedd::head
