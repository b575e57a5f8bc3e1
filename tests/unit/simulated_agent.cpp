#include "simulated_agent.h"

#include "base/error.h"

namespace schedd::test {

void SimulatedAgent::sync(World& world, const std::string& node, bool answer_is_lost) {
  const std::vector<RankReport> reports = ledger_.reports();
  world.report(node, reports);
  if (answer_is_lost) return;
  std::set<RankKey> known;
  for (const RankReport& report : reports) known.insert(report.key);
  std::vector<Order> orders = world.core().orders_for(world.id_of(node), known);
  shorten_environments(orders);
  restore_environments(orders);
  for (const Order& order : orders) slots_[order.key] = order.slot;
  follow(ledger_.on_orders(++version_, std::move(orders)));
}

void SimulatedAgent::follow(const Instructions& instructions) {
  for (const auto& [key, launch] : instructions.start) {
    ensure(ever_started_.insert(key).second, "a rank starts once");
    for (const auto& other : running_) {
      ensure(!slots_.at(key) || slots_.at(key) != slots_.at(other.first),
             "a slot runs one at a time");
    }
    running_.emplace(key, launch);
    if (launch.gang && !launch.gang->master_port) ledger_.on_port_picked(key, 20000);
  }
  stopping_.insert(instructions.stop.begin(), instructions.stop.end());
}

void SimulatedAgent::exit(RankKey key, int code) {
  const bool is_worker = running_.extract(key).mapped().worker.has_value();
  if (stopping_.contains(key)) return follow(ledger_.on_ended(key, {Cause::cancelled, 143}));
  std::optional<Answer> answer;
  if (is_worker && code == 0) {
    answer = {{{"index", Value::typed(std::to_string(key.id.attempt.task.index))}}, true};
  }
  follow(ledger_.on_ended(key, {Cause::exited, code}, answer));
}

void SimulatedAgent::exit_all() {
  while (!running_.empty()) exit(running_.begin()->first, 0);
}

}  // namespace schedd::test
