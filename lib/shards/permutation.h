#pragma once

#include <cstdint>

namespace schedd::shards {

/// Folds `value` into a seed.
std::uint64_t mix(std::uint64_t seed, std::uint64_t value);

/// A seeded order of the numbers below `size`, which takes no memory: a Feistel network, walked
/// until it lands in range. Checkpoints depend on it, so its results must never change.
class Permutation {
 public:
  Permutation(std::int64_t size, std::uint64_t seed);

  /// The number that stands at `place`.
  std::int64_t at(std::int64_t place) const;
  std::int64_t place_of(std::int64_t number) const;

 private:
  std::uint64_t scramble(std::uint64_t half, int round) const;

  std::uint64_t size_;
  std::uint64_t seed_;
  unsigned half_bits_;
  std::uint64_t mask_;
};

}  // namespace schedd::shards
