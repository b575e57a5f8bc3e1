#pragma once

#include <functional>
#include <map>
#include <optional>
#include <variant>

#include "base/time.h"
#include "placement/explain.h"

namespace schedd {

/// Work that waits for room, in one line per shape. If the head of a line does not fit, nothing
/// behind it does, so a pass costs one try per shape however long the lines are.
class Queue {
 public:
  /// A job stands for all its waiting tasks and, in a pool, for the jobs of its shape behind it.
  using Claimant = std::variant<GroupId, JobId>;

  struct Turn {
    /// Valid until the line's last claimant is removed.
    const Shape& shape;
    Age age;
    Claimant claimant;
  };

  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  void add(const Shape& shape, Age age, Claimant claimant);
  /// Does nothing if that claimant is not waiting.
  void remove(const Shape& shape, Age age);

  /// The oldest claimant whose shape has not been refused since room last changed.
  std::optional<Turn> next() const;
  void refuse(const Shape& shape, Refusal refusal, Instant now);
  /// Room has changed: every shape gets another try. One whose search ran out of budget waits for
  /// next_retry(), so that it cannot slow the end of every task.
  void reconsider();
  std::optional<Instant> next_retry() const;
  void on_time(Instant now);

  /// Why the latest pass left this shape waiting. Worked out when first asked for.
  const Explanation& explanation(const Shape& shape, const NodeIndex& nodes) const;

  std::size_t size() const { return size_; }
  /// Whether some claimant older than `age` has a shape that `matters`.
  bool any_older(Age age, const std::function<bool(const Shape&)>& matters) const;

 private:
  struct Line {
    std::map<Age, Claimant> claimants;
    std::optional<Refusal> refusal;
    mutable std::optional<Explanation> explanation;
  };
  using Lines = std::map<Shape, Line>;

  void reopen(Refusal refusal);
  void hide(Lines::iterator line);
  void offer(Lines::iterator line);

  Lines lines_;
  /// The lines that are not refused, by the age of their first claimant.
  std::map<Age, Lines::iterator> offered_;
  bool any_without_room_ = false;
  /// Set while some search is out of budget: the earliest that it may be repeated.
  std::optional<Instant> searches_rest_until_;
  bool searches_outdated_ = false;
  std::size_t size_ = 0;
};

}  // namespace schedd
