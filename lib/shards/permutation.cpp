#include "shards/permutation.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace schedd::shards {
namespace {

constexpr int kRounds = 6;
/// With narrower halves, a few rounds do not reach all orders evenly.
constexpr unsigned kLeastHalfBits = 3;

}  // namespace

/// The constants are SplitMix64's.
std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  std::uint64_t bits = seed + (value + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

Permutation::Permutation(std::int64_t size, std::uint64_t seed)
    : size_(size),
      seed_(seed),
      half_bits_(std::max<unsigned>((std::bit_width(size_) + 1) / 2, kLeastHalfBits)),
      mask_((std::uint64_t{1} << half_bits_) - 1) {}

std::uint64_t Permutation::scramble(std::uint64_t half, int round) const {
  return mix(seed_, half * kRounds + round) & mask_;
}

std::int64_t Permutation::at(std::int64_t place) const {
  std::uint64_t bits = place;
  do {
    std::uint64_t left = bits >> half_bits_;
    std::uint64_t right = bits & mask_;
    for (int round = 0; round < kRounds; ++round) {
      left = std::exchange(right, left ^ scramble(right, round));
    }
    bits = left << half_bits_ | right;
  } while (bits >= size_);
  return static_cast<std::int64_t>(bits);
}

std::int64_t Permutation::place_of(std::int64_t number) const {
  std::uint64_t bits = number;
  do {
    std::uint64_t left = bits >> half_bits_;
    std::uint64_t right = bits & mask_;
    for (int round = kRounds - 1; round >= 0; --round) {
      right = std::exchange(left, right ^ scramble(left, round));
    }
    bits = left << half_bits_ | right;
  } while (bits >= size_);
  return static_cast<std::int64_t>(bits);
}

}  // namespace schedd::shards
