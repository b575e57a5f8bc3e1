#pragma once

#include <random>

#include "base/error.h"

namespace schedd::test {

/// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_() % bound); }
  bool chance(int percent) { return below(100) < percent; }

  /// Throws an Error if there is nothing to pick.
  template <typename Range>
  typename Range::value_type pick(const Range& range) {
    if (range.empty()) fail(ErrorCode::not_found, "nothing to pick");
    return *std::next(range.begin(), below(std::ssize(range)));
  }

 private:
  std::mt19937 random_;
};

}  // namespace schedd::test
