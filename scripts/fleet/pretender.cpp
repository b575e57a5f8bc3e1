#include "fleet/pretender.h"

#include "model/limits.h"

namespace schedd::fleet {

void Tally::count_start(TaskId task) {
  ++starts;
  if (task.index > limits::kTasksInJob) return;
  std::vector<bool>& started = was_started[task.job];
  if (std::ssize(started) <= task.index) started.resize(2 * task.index + 1);
  if (started[task.index]) ++repeated_starts;
  started[task.index] = true;
}

Pretender::Pretender(net::Loop& loop, client::Locator locator, NodeSpec node, Tally& tally,
                     net::Callback on_joined)
    : loop_(loop),
      node_(std::move(node)),
      tally_(tally),
      on_joined_(std::move(on_joined)),
      liaison_(loop, std::move(locator), *this) {
  liaison_.begin(std::nullopt, [] {});
}

NodeSpec Pretender::on_connected(const std::string& local_ip, const std::string& head_ip) {
  node_.address = local_ip;
  node_.head_address = head_ip;
  return node_;
}

void Pretender::on_joined() {
  is_joined_ = true;
  ++tally_.connected;
  on_joined_();
}

void Pretender::on_hung_up() {
  if (std::exchange(is_joined_, false)) --tally_.connected;
}

void Pretender::start(const RankKey& key, Launch launch) {
  if (key.id.rank == 0) tally_.count_start(key.id.attempt.task);
  constexpr int kAnyPort = 20000;
  if (launch.gang && !launch.gang->master_port) liaison_.on_port_picked(key, kAnyPort);
  loop_.post([this, key] { liaison_.on_rank_ended(key, {Cause::exited, 0}, std::nullopt); });
}

}  // namespace schedd::fleet
