#include "head_host.h"

#include <algorithm>

#include "../unit/invariants.h"
#include "model/views.h"
#include "wire/codec.h"

namespace schedd::sim {

// With --wrap (tests/CMakeLists.txt) the linker sends calls of three member functions to the
// `watched` ones here, and gives the originals the `real` names. So the product needs no hooks.
Snapshot real_load(Store& store) asm("__real_" SCHEDD_LOAD);
Snapshot watched_load(Store& store) asm("__wrap_" SCHEDD_LOAD);
void real_commit(Store& store, const Changes& changes) asm("__real_" SCHEDD_COMMIT);
void watched_commit(Store& store, const Changes& changes) asm("__wrap_" SCHEDD_COMMIT);
bool real_schedule(Core& core, Instant now) asm("__real_" SCHEDD_SCHEDULE);
bool watched_schedule(Core& core, Instant now) asm("__wrap_" SCHEDD_SCHEDULE);

namespace {

/// Loading a second core costs as much as dozens of events.
constexpr int kPercentOfCommitsReloaded = 3;
/// By which a timer may be late, behind other events.
constexpr Duration kLateness{50};

HeadHost* current = nullptr;

}  // namespace

Snapshot watched_load(Store& store) {
  current->on_loading(store);
  return real_load(store);
}

void watched_commit(Store& /*store*/, const Changes& changes) {
  current->commit(changes);
}

bool watched_schedule(Core& core, Instant now) {
  const bool had_work = real_schedule(core, now);
  current->on_scheduled(core, now);
  return had_work;
}

HeadHost::HeadHost(head::Settings settings, Network& network, Auditor& auditor)
    : settings_(std::move(settings)), network_(network), auditor_(auditor) {
  current = this;
  start();
}

HeadHost::~HeadHost() {
  network_.on_head_died(false);
  is_dead_ = true;
  clear_remains();
  current = nullptr;
}

std::string HeadHost::token_in(const char* file) const {
  return wire::decode<Access>(process::read_file(settings_.state_directory / file).value()).token;
}

void HeadHost::start() {
  note("head", "starts");
  is_dead_ = false;
  has_committed_all_ = true;
  loop_ = std::make_unique<net::Loop>();
  head_ = std::make_unique<head::Head>(*loop_, settings_);
}

void HeadHost::kill(std::string_view when) {
  if (std::exchange(is_dead_, true)) return;
  timeline().count(fmt::format("head killed {}", when));
  note("head", "FAULT: killed {}", when);
  doom_.reset();
  network_.on_head_died(chance(20));
  plans_.after(up_to(one_of<Time>({10ms, 500ms, 3s})), [this] { start(); });
}

void HeadHost::after_event() {
  if (broken_promise_) std::rethrow_exception(broken_promise_);
  if (is_dead_) clear_remains();
}

void HeadHost::clear_remains() {
  core_ = nullptr;
  store_ = nullptr;
  head_.reset();
  loop_.reset();
}

void HeadHost::on_loading(Store& store) {
  if (is_checking_) return;
  store_ = &store;
  auditor_.check_kept(store);
}

void HeadHost::on_scheduled(const Core& core, Instant now) {
  if (is_checking_ || is_dead_) return;
  core_ = &core;
  scheduled_at_ = now;
  if (core.dirty()) has_committed_all_ = false;
  test::check_invariants(core);
  test::check_pools(core, now - kLateness);
  if (core.scheduler().was_cut_short()) timeline().count("pass cut short");
  if (!core.scheduler().evictions().live().empty()) timeline().count("preemption under way");
}

void HeadHost::commit(const Changes& changes) {
  if (doom_ == Moment::before_commit) kill("before a commit");
  if (is_dead_) return;
  timeline().spend(chance(slow_commits) ? 1ms + up_to(2ms) : up_to(300us));
  timeline().count("commit");
  try {
    auditor_.on_committed(changes);
    real_commit(*store_, changes);
    has_committed_all_ = !core_->dirty();
    if (has_committed_all_ && chance(kPercentOfCommitsReloaded)) check_reload();
  } catch (const std::exception&) {
    broken_promise_ = std::current_exception();
  }
  if (doom_ == Moment::after_commit) kill("after a commit");
}

void HeadHost::check_store() {
  auditor_.check_kept(*store_);
  check_reload();
}

void HeadHost::check_reload() {
  // A new core would not know who is away, and would act at once on what is just due.
  const auto is_away = [this](const auto& node) { return core_->is_away(node.first); };
  if (std::ranges::any_of(core_->nodes().table().live(), is_away) ||
      core_->next_deadline().value_or(Instant::max()) <= scheduled_at_) {
    return;
  }
  timeline().count("core reloaded and compared");
  is_checking_ = true;
  test::check_counts(*core_, *store_);
  test::check_reload(*core_, store_->load(), scheduled_at_);
  is_checking_ = false;
}

}  // namespace schedd::sim
