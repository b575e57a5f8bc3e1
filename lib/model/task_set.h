#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/row_chunks.h"

namespace schedd {

/// The indices first, first + step, and so on, up to and including last.
struct IndexRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t step = 1;

  std::int64_t size() const { return (last - first) / step + 1; }
  bool operator==(const IndexRange&) const = default;
};

/// Reads `1-100`, `0-99:3` or `1,5,10-12`. The ranges come out in ascending order.
std::vector<IndexRange> parse_array(std::string_view text);
std::string format_array(const std::vector<IndexRange>& ranges);

/// One parameter of a grid.
struct Axis {
  std::string name;
  std::vector<Value> values;

  bool operator==(const Axis&) const = default;
};

/// Which tasks a job has. A task's position counts from 0; its index is what users see, and is the
/// same unless there is an array. A default one has a single task.
struct TaskSet {
  std::vector<IndexRange> array;
  /// Each row, if there are any, meets each combination of the grid, whose last axis varies
  /// fastest.
  std::vector<std::string> columns;
  std::int64_t row_count = 0;
  RowChunks rows;
  std::vector<Axis> grid;

  /// Whether it was asked for as a many-task job, even if that came to one task.
  bool is_many() const { return !array.empty() || row_count > 0 || !grid.empty(); }
  /// Stops counting somewhere above limits::kTasksInJob.
  std::int64_t size() const;
  std::int64_t index_at(std::int64_t position) const;
  std::optional<std::int64_t> position_of(std::int64_t index) const;
  std::int64_t row_at(std::int64_t position) const { return position / grid_size(); }
  std::vector<std::string> names() const;
  Values params_at(std::int64_t position) const;

  /// Each parameter's longest value, in bytes.
  std::map<std::string, std::size_t> longest_values() const;

  void add_row(const ParameterRow& row);
  bool operator==(const TaskSet&) const = default;

 private:
  std::int64_t grid_size() const;
};

/// Refuses a name that could not be a placeholder.
void check_parameter_name(std::string_view name);
bool is_parameter_name(std::string_view name);
/// The variable that holds a parameter, such as SCHEDD_PARAM_model_depth for `model.depth`.
std::string variable_of(std::string_view parameter);

}  // namespace schedd
