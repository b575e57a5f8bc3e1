#pragma once

#include <span>

#include "parquet/process.h"
#include "parquet/view.h"
#include "stages/aggregator.h"

namespace schedd::parquet {

/// Each with its name and its `arrow_type`.
using Columns = std::vector<data::Column>;

Columns columns_of(const ColumnTypes& types, const Names& order);
void write_to(data::Pickle& pickle, const Columns& columns);

struct RowGroup {
  std::int64_t rows = 0;
  std::int64_t offset = 0;
  std::int64_t decompressed_bytes = 0;
};

/// The one schema that holds the rows of some files.
struct Schema {
  Columns columns;
  /// For people.
  std::vector<std::string> type_names;
  std::vector<std::string> warnings;
};

/// What a scan needs of a row group.
struct Choice {
  bool is_read = false;
  Spans needed;
  std::int64_t skipped_bytes = 0;
};

/// A scan gives JSON Lines, or what an aggregate needs of the rows.
struct Scanned {
  data::Rows rows;
  /// For each of those, which row of the file it is.
  std::vector<std::int64_t> numbers;
  std::optional<stages::Terms> terms;
};

/// The work that needs Arrow, done by a process that starts with the first call and stays warm.
/// Each `begin_` replaces what the last of its kind began. What is wrong with a file is bad input
/// that names it.
class Helper {
 public:
  /// `subject` is what needs it, for the message if pyarrow is missing.
  explicit Helper(std::string subject) : subject_(std::move(subject)) {}

  /// Users' files are surveyed strictly: they need a column in common, in any letter case.
  void begin_survey(bool is_strict);
  std::vector<RowGroup> survey(const View& view);
  Schema end_survey();

  /// An order is a pickle that `_parquet_batches.py` describes.
  void begin_batches(const Columns& columns);
  /// Pickles, in one of the forms of `_batch_formats.py`.
  Parts batches(const data::Pickle& order, std::string_view form);
  data::Rows lines(const data::Pickle& order);

  /// Reads no more than `stages` need, which follow the read and may end with others.
  void begin_scan(const Columns& columns, std::span<const Stage> stages);
  std::vector<Choice> choose(const View& view, Span groups);
  void begin_reading(const View& view, std::int64_t group);
  /// Unset at the end of the group.
  std::optional<Scanned> read();

  /// A time as a person has written it, in the JSON form of the column's type.
  std::string spell(const data::Column& column, std::string_view moment);
  void check_types(const Columns& columns);
  /// It may use other names that start with the path.
  void begin_writing(const process::Path& path, const Columns& known);
  void write(std::string_view json_lines);
  void end_writing();
  bool has_schema(const View& view, const Columns& columns);
  void rewrite(const View& view, const Columns& columns, const process::Path& path);
  /// Before any rewrite.
  std::int64_t size_as_written(const View& view);

 private:
  template <typename... Arguments>
  Parts call(std::string_view method, const Arguments&... arguments);

  std::string subject_;
  /// The file that the helper was last given, if that is what it works on.
  std::string in_hand_;
  std::optional<Process> process_;
};

}  // namespace schedd::parquet
