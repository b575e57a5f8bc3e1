#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/value.h"

namespace schedd {

using ParameterRow = std::vector<Value>;

/// The rows of a parameter file, packed so that they take little more memory than the file did, in
/// chunks that are also what is stored. A finished job's are read a few chunks at a time.
///
/// Each value is its length, `=` if it is literal or else `:`, and its text: `3=0.1` or `4:adam`.
struct RowChunks {
  static constexpr std::int64_t kRowsEach = 100;

  std::map<std::int64_t, std::string> by_number;

  /// `row` is the number of rows so far.
  void append(std::int64_t row, const ParameterRow& values);
  ParameterRow at(std::int64_t row, std::size_t width) const;
  /// The rows in a chunk. Refuses one that is malformed.
  static std::vector<ParameterRow> unpack(std::string_view chunk, std::size_t width);

  bool operator==(const RowChunks&) const = default;
};

}  // namespace schedd
