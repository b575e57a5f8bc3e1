#pragma once

#include <map>
#include <vector>

#include "agent/liaison.h"

namespace schedd::fleet {

/// What all the agents have seen.
struct Tally {
  std::int64_t connected = 0;
  std::int64_t starts = 0;
  /// By job and task index.
  std::map<JobId, std::vector<bool>> was_started;
  std::int64_t repeated_starts = 0;

  void count_start(TaskId task);
};

/// An agent with the product's own side of the protocol and a socket of its own, but no machine:
/// every task succeeds as soon as it is started.
class Pretender : private agent::Site {
 public:
  /// `on_joined` is called after every join.
  Pretender(net::Loop& loop, client::Locator locator, NodeSpec node, Tally& tally,
            net::Callback on_joined);

 private:
  NodeSpec on_connected(const std::string& local_ip, const std::string& head_ip) override;
  void on_joined() override;
  void on_hung_up() override;
  void on_left(bool /*was_removed*/) override {}
  void start(const RankKey& key, Launch launch) override;

  // No task runs for long enough to need any of these.
  void stop(const RankKey& /*key*/) override {}
  void retime(const RankKey& /*key*/, std::optional<Duration> /*limit*/) override {}
  void forget(const RankKey& /*key*/) override {}
  void keep_workers(std::vector<std::string> /*names*/) override {}
  void keep_scratch(std::vector<Scratch> /*scratch*/) override {}
  void fetch(const Delivery& /*inputs*/) override {}
  void survey() override {}
  void serve(LogRead /*read*/) override {}

  net::Loop& loop_;
  NodeSpec node_;
  Tally& tally_;
  net::Callback on_joined_;
  bool is_joined_ = false;
  agent::Liaison liaison_;
};

}  // namespace schedd::fleet
