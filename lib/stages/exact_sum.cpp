#include "stages/exact_sum.h"

#include <cmath>
#include <utility>

namespace schedd::stages {
namespace {

/// The nearest double to a sum, and exactly what that leaves out.
struct Split {
  double sum;
  double error;
};

Split two_sum(double a, double b) {
  const double sum = a + b;
  const double of_b = sum - a;
  return {sum, (a - (sum - of_b)) + (b - of_b)};
}

}  // namespace

void ExactSum::add(double term) {
  const auto [high, error] = two_sum(high_, term);
  if (!std::isfinite(error)) return add_to_parts(term);
  const auto [low, rest] = two_sum(low_, error);
  high_ = high;
  low_ = low;
  if (rest != 0) add_to_parts(rest);
}

ExactSum ExactSum::settled() const {
  ExactSum sum = *this;
  sum.add_to_parts(std::exchange(sum.low_, 0));
  sum.add_to_parts(std::exchange(sum.high_, 0));
  return sum;
}

void ExactSum::add_to_parts(double term) {
  std::size_t kept = 0;
  for (std::size_t at = 0; at < parts_.size() && std::isfinite(term); ++at) {
    const auto [sum, error] = two_sum(term, parts_[at]);
    if (error != 0 && std::isfinite(sum)) parts_[kept++] = error;
    term = sum;
  }
  parts_.resize(kept);
  if (!std::isfinite(term)) {
    beyond_ += term;
  } else if (term != 0) {
    parts_.push_back(term);
  }
}

void ExactSum::add(Wide term) {
  while (term != 0) {
    const auto part = static_cast<double>(term);
    add(part);
    term -= static_cast<Wide>(part);
  }
}

std::vector<double> ExactSum::terms() const {
  if (high_ != 0 || low_ != 0) return settled().terms();
  return beyond_ == 0 ? parts_ : std::vector{beyond_};
}

double ExactSum::rounded() const {
  if (high_ != 0 || low_ != 0) return settled().rounded();
  if (beyond_ != 0) return beyond_;
  Split total{0, 0};
  std::size_t left = parts_.size();
  while (left > 0 && total.error == 0) total = two_sum(total.sum, parts_[--left]);
  // What was rounded as a tie is none if the smaller parts lie on the same side.
  const bool leans_further =
      left > 0 && std::signbit(parts_[left - 1]) == std::signbit(total.error);
  const Split further = two_sum(total.sum, 2 * total.error);
  return leans_further && further.error == 0 ? further.sum : total.sum;
}

}  // namespace schedd::stages
