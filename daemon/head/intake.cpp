#include "head/intake.h"

#include "base/size.h"
#include "head/open_requests.h"

namespace schedd::head {
namespace {

/// Short enough that the loop reads requests faster than it serves them.
constexpr std::chrono::milliseconds kTurn(1);
constexpr std::size_t kMostBytes = 256 * kMiB;

}  // namespace

Intake::Intake(net::Loop& loop, Committer& committer, Time patience)
    : committer_(committer), patience_(patience), next_turn_(loop) {
  committer_.on_batch_taken([this] {
    if (awaits_batch_) await_turn();
  });
}

bool Intake::is_overrun() const {
  return !others_.empty() && net::loop_clock() - others_.front().since > patience_;
}

void Intake::add(Line& line, Waiting waiting) {
  const Time now = net::loop_clock();
  if (now - period_began_ > 2 * kTurn) {
    spent_ = {};
    period_began_ = now;
  }
  const bool is_join = &line == &joins_;
  if (joins_.empty() && others_.empty() && spent_ < kTurn && (is_join || !committer_.is_behind())) {
    waiting.work(Time(0));
    spent_ += net::loop_clock() - now;
    return;
  }
  waiting.since = now;
  waiting.bytes += kBytesBesideRequest;
  bytes_ += waiting.bytes;
  line.push_back(std::move(waiting));
  // Users then wait longer, but no agent is refused.
  while (bytes_ > kMostBytes) serve_first_of(joins_.empty() ? others_ : joins_);
  if (!next_turn_.is_set() || (is_join && awaits_batch_)) await_turn();
}

void Intake::serve_first_of(Line& line) {
  const Waiting first = std::move(line.front());
  line.pop_front();
  bytes_ -= first.bytes;
  first.work(net::loop_clock() - first.since);
}

/// By a timer, which unlike a posted callback lets the sockets be read first.
void Intake::await_turn() {
  awaits_batch_ = false;
  next_turn_.set(Time(0), [this] { give_turn(); });
}

void Intake::give_turn() {
  awaits_batch_ = false;
  const Time end = net::loop_clock() + kTurn;
  while (!joins_.empty() || !others_.empty()) {
    const Time now = net::loop_clock();
    if (now >= end) return await_turn();
    Line& line = joins_.empty() ? others_ : joins_;
    const Time patience_left = line.front().since + patience_ - now;
    if (joins_.empty() && committer_.is_behind() && patience_left > Time(0)) {
      awaits_batch_ = true;
      return next_turn_.set(patience_left, [this] { give_turn(); });
    }
    serve_first_of(line);
  }
}

}  // namespace schedd::head
