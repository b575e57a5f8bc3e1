#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/spans.h"
#include "shards/permutation.h"

namespace schedd::shards {

/// A dataset as its order sees it: slices of blocks, each with some whole rows.
class Slices {
 public:
  virtual ~Slices() = default;

  virtual std::int64_t count() const = 0;
  /// The rows before a slice; all of them for count().
  virtual std::int64_t rows_before(std::int64_t slice) const = 0;
  /// Whether every slice is one row.
  virtual bool are_single_rows() const = 0;
  /// Zero if slices are quick to read in any order. Otherwise they make up this many runs, each of
  /// which should be read forwards.
  virtual std::int64_t runs() const = 0;
  /// The slices before a run; all of them for runs().
  virtual std::int64_t slices_before(std::int64_t run) const = 0;
};

/// How many slices a shuffle mixes at a time. With the default block size they come to 64 MiB.
inline constexpr std::int64_t kWindowSlices = 128;

/// Slices that are read together, and the positions that their rows take.
struct Window {
  std::vector<std::int64_t> slices;
  Span positions;
  /// Unset if the rows keep their order.
  std::optional<Permutation> shuffle;

  /// Which of the slices' rows, counted through them, is at one of the positions.
  std::int64_t row_at(std::int64_t position) const {
    const std::int64_t place = position - positions.begin;
    return shuffle ? shuffle->at(place) : place;
  }
};

/// The order of an epoch's rows. A shuffle permutes the slices of all blocks, and then the rows
/// within each window of slices. Where there are runs it permutes those instead, and takes its
/// windows from a few of them at a time.
class Order {
 public:
  /// `seed` is unset for the dataset's own order.
  Order(const Slices& slices, std::optional<std::uint64_t> seed);

  /// `position` must be that of a row.
  Window window_at(std::int64_t position) const;

 private:
  /// Runs that are read side by side: where they start among the permuted runs, and among the
  /// windows.
  struct Braid {
    std::int64_t first_place = 0;
    std::int64_t first_window = 0;
  };

  void measure_windows();
  void make_braids();
  Span run_at(std::int64_t place) const;
  /// The slices of a shuffle's window.
  Spans slices_of(std::int64_t window) const;
  Window slice_at(std::int64_t position) const;

  const Slices& slices_;
  std::optional<std::uint64_t> seed_;
  /// Of the runs, or else of the slices.
  Permutation permutation_;
  /// With one more that marks the end.
  std::vector<Braid> braids_;
  /// Where each window of a shuffle starts, and where the last one ends.
  std::vector<std::int64_t> starts_;
};

/// Unset without `shuffle`.
std::optional<std::uint64_t> seed_of_epoch(bool shuffle, std::int64_t seed, std::int64_t epoch);

}  // namespace schedd::shards
