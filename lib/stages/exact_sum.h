#pragma once

#include <vector>

#include "stages/scalar.h"

namespace schedd::stages {

/// A sum that is rounded only once, at the end, and so does not depend on the order of its terms
/// or on how they were split among partitions. It is kept as doubles whose digits do not overlap
/// (Shewchuk, "Adaptive Precision Floating-Point Arithmetic", 1997).
class ExactSum {
 public:
  void add(double term);
  void add(Wide term);
  /// Adding each of these to another sum adds this one to it.
  std::vector<double> terms() const;
  double rounded() const;

 private:
  void add_to_parts(double term);
  /// With everything in its parts.
  ExactSum settled() const;

  /// Terms go here first. Two doubles hold most sums exactly, and need no loop.
  double high_ = 0;
  double low_ = 0;
  /// Smallest first.
  std::vector<double> parts_;
  /// The infinite terms, and any overflow.
  double beyond_ = 0;
};

}  // namespace schedd::stages
