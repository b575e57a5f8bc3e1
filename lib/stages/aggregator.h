#pragma once

#include <unordered_map>

#include "stages/batch.h"
#include "stages/exact_sum.h"
#include "stages/record.h"

namespace schedd::stages {

/// Rows to aggregate, in columns.
struct Terms {
  /// For one measure. If it only counts, it has no numbers.
  struct Column {
    std::vector<std::int64_t> integers;
    std::vector<double> reals;
    /// A byte for each row, which is 0 for null; empty if none is.
    std::string are_there;
  };

  /// A JSON record for each group.
  data::Rows keys;
  /// For each row, which of those it has.
  std::vector<std::int32_t> groups;
  std::vector<Column> columns;
};

/// The groups of an `aggregate`. As a sink it merges what its partial form has given.
class Aggregator : public Sink {
 public:
  Aggregator(const Stage& stage, Sink& next);

  /// Says what is wrong with a record that cannot be added, and then nothing of it has been.
  std::optional<std::string> add(Record& record);
  void add(const Terms& terms);
  void take(const Batch& batch) override;
  /// Gives the result in the order of the groups' keys or, in part, a line of state for each.
  void finish() override;

 private:
  /// One measure of one group.
  struct Cell {
    std::int64_t count = 0;
    Wide integers = 0;
    bool has_reals = false;
    ExactSum reals;
    /// The least or greatest so far, whose text is kept apart.
    Scalar extreme;
    std::string text;
  };

  struct Group {
    /// Those of its key.
    std::vector<Scalar> values;
    std::string_view key;
    std::size_t first_cell = 0;
  };

  std::vector<Group> groups_in_order();
  void append_row(std::string& out, Group group) const;
  std::optional<std::string> read_key(Record& record);
  std::span<Cell> group_for_key();
  void add_to(Cell& cell, const Measure& measure, const Scalar& value) const;
  void merge_into(Cell& cell, const Measure& measure, std::string_view state);
  static void append_state(std::string& out, const Cell& cell, const Measure& measure);
  static Scalar result_of(const Cell& cell, const Measure& measure);
  std::vector<Scalar> values_in(std::string_view key);
  void append_result(std::string& out, const std::vector<Scalar>& values) const;

  const Stage& stage_;
  const Aggregate& aggregate_;
  Sink& next_;
  Names columns_;
  /// By their values as JSON, each followed by a tab.
  std::unordered_map<std::string, std::size_t> groups_;
  std::vector<Cell> cells_;
  std::string key_;
  std::vector<Scalar> values_;
  Record json_{RecordFormat::jsonl};
};

}  // namespace schedd::stages
