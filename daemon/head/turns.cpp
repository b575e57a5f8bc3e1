#include "head/turns.h"

namespace schedd::head {
namespace {

constexpr std::chrono::milliseconds kTurn(5);
/// A sender that takes less than a turn in this time never waits.
constexpr auto kPeriod = 2 * kTurn;

}  // namespace

void Turns::take(Sender sender, net::Callback work) {
  if (const auto line = lines_.find(sender); line != lines_.end())
    return line->second.push_back(std::move(work));
  const Time began = net::loop_clock();
  if (began - period_began_ > kPeriod) {
    spent_.clear();
    period_began_ = began;
  }
  work();
  if ((spent_[sender] += net::loop_clock() - began) < kTurn) return;
  spent_.erase(sender);
  lines_.try_emplace(sender);
  await_round();
}

/// By a timer, which unlike a posted callback lets the sockets be read first.
void Turns::await_round() {
  if (!next_round_.is_set()) next_round_.set(Time(0), [this] { give_round(); });
}

void Turns::give_round() {
  for (auto at = lines_.begin(); at != lines_.end();) {
    std::deque<net::Callback>& line = at->second;
    const Time end = net::loop_clock() + kTurn;
    for (; !line.empty() && net::loop_clock() < end; line.pop_front()) line.front()();
    // One that has used up its turn keeps its line, or it would get a second at once.
    at = line.empty() && net::loop_clock() < end ? lines_.erase(at) : std::next(at);
  }
  if (!lines_.empty()) await_round();
}

}  // namespace schedd::head
