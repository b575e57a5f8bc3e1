#include "cluster/queue.h"

#include <algorithm>

namespace schedd {

void Queue::hide(Lines::iterator line) {
  const auto& claimants = line->second.claimants;
  if (!claimants.empty()) offered_.erase(claimants.begin()->first);
}

void Queue::offer(Lines::iterator line) {
  if (!line->second.refusal) offered_.emplace(line->second.claimants.begin()->first, line);
}

void Queue::add(const Shape& shape, Age age, Claimant claimant) {
  const auto line = lines_.try_emplace(shape).first;
  hide(line);
  line->second.claimants.emplace(age, claimant);
  offer(line);
  ++size_;
}

void Queue::remove(const Shape& shape, Age age) {
  const auto line = lines_.find(shape);
  if (line == lines_.end()) return;
  hide(line);
  size_ -= line->second.claimants.erase(age);
  if (line->second.claimants.empty()) {
    lines_.erase(line);
  } else {
    offer(line);
  }
}

std::optional<Queue::Turn> Queue::next() const {
  if (offered_.empty()) return std::nullopt;
  const auto& [age, line] = *offered_.begin();
  return Turn{line->first, age, line->second.claimants.begin()->second};
}

void Queue::refuse(const Shape& shape, Refusal refusal, Instant now) {
  constexpr Duration kSearchRest = std::chrono::seconds(5);
  const auto line = lines_.find(shape);
  hide(line);
  line->second.refusal = refusal;
  if (refusal == Refusal::no_room) {
    any_without_room_ = true;
  } else if (!searches_rest_until_) {
    searches_rest_until_ = now + kSearchRest;
  }
}

void Queue::reopen(Refusal refusal) {
  for (auto line = lines_.begin(); line != lines_.end(); ++line) {
    if (line->second.refusal != refusal) continue;
    line->second.refusal.reset();
    line->second.explanation.reset();
    offer(line);
  }
}

void Queue::reconsider() {
  if (std::exchange(any_without_room_, false)) reopen(Refusal::no_room);
  searches_outdated_ = searches_rest_until_.has_value();
}

std::optional<Instant> Queue::next_retry() const {
  return searches_outdated_ ? searches_rest_until_ : std::nullopt;
}

void Queue::on_time(Instant now) {
  if (!searches_outdated_ || now < searches_rest_until_) return;
  searches_outdated_ = false;
  searches_rest_until_.reset();
  reopen(Refusal::budget_spent);
}

const Explanation& Queue::explanation(const Shape& shape, const NodeIndex& nodes) const {
  const Line& line = lines_.at(shape);
  if (!line.explanation) {
    line.explanation = explain(shape, nodes, line.refusal.value_or(Refusal::no_room));
  }
  return *line.explanation;
}

bool Queue::any_older(Age age, const std::function<bool(const Shape&)>& matters) const {
  return std::ranges::any_of(lines_, [&](const auto& entry) {
    return entry.second.claimants.begin()->first < age && matters(entry.first);
  });
}

}  // namespace schedd
