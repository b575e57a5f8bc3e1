#include "head/intake.h"

namespace schedd::head {
namespace {

/// Short enough that the loop reads requests faster than it serves them.
constexpr std::chrono::milliseconds kTurn(1);

}  // namespace

Intake::Intake(net::Loop& loop, Committer& committer, Time patience)
    : committer_(committer), patience_(patience), next_turn_(loop) {
  committer_.on_batch_taken([this] {
    if (!line_.empty()) await_turn();
  });
}

void Intake::take(Work work) {
  const Time now = net::loop_clock();
  if (now - period_began_ > 2 * kTurn) {
    spent_ = {};
    period_began_ = now;
  }
  if (line_.empty() && spent_ < kTurn && !committer_.is_behind()) {
    work(Time(0));
    spent_ += net::loop_clock() - now;
    return;
  }
  line_.push_back({std::move(work), now});
  if (line_.size() == 1) await_turn();
}

/// By a timer, which unlike a posted callback lets the sockets be read first.
void Intake::await_turn() {
  next_turn_.set(Time(0), [this] { give_turn(); });
}

void Intake::give_turn() {
  const Time end = net::loop_clock() + kTurn;
  while (!line_.empty()) {
    const Time now = net::loop_clock();
    const Time waited = now - line_.front().since;
    if (now >= end) return await_turn();
    if (committer_.is_behind() && waited < patience_) {
      return next_turn_.set(patience_ - waited, [this] { give_turn(); });
    }
    line_.front().work(waited);
    line_.pop_front();
  }
}

}  // namespace schedd::head
