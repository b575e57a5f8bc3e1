#pragma once

#include <deque>
#include <functional>
#include <thread>

#include "net/loop.h"

namespace schedd::head {

/// Runs work that would hold up the loop on another thread, one piece at a time.
class Background {
 public:
  explicit Background(net::Loop& loop) : loop_(loop) {}

  /// `work` must not throw, and touches nothing that the loop uses. `then` runs on the loop.
  void run(net::Callback work, net::Callback then);

 private:
  void start_next();

  net::Loop& loop_;
  /// The first is running.
  std::deque<std::pair<net::Callback, net::Callback>> queue_;
  std::jthread thread_;
};

}  // namespace schedd::head
