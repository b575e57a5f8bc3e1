#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "data/format.h"

namespace schedd::data {

/// The numbers are stored.
enum class Type : std::uint8_t { int64, float64, boolean, string, bytes, json };

/// A column has one type in the whole dataset, so that every batch on every rank has the same.
struct Column {
  std::string name;
  Type type = Type::string;
  /// If not zero, each value is a list of this many numbers.
  std::uint32_t width = 0;
  /// Of Parquet, in place of those two. See ColumnTypes.
  std::string arrow_type;
};

/// Such as `int64` or `float64[784]`.
std::string type_name_of(const Column& column);

/// What a value is. They are bits, so that a column's can be gathered.
enum Kind : std::uint16_t {
  kNull = 1U << 0U,
  kBoolean = 1U << 1U,
  kInteger = 1U << 2U,
  /// Too large for a double to hold exactly.
  kWideInteger = 1U << 3U,
  kFloat = 1U << 4U,
  /// Text such as `1,5`.
  kDecimalComma = 1U << 5U,
  kText = 1U << 6U,
  kBytes = 1U << 7U,
  kIntegerList = 1U << 8U,
  kFloatList = 1U << 9U,
  kOther = 1U << 10U,
};

Kind kind_of_integer(std::int64_t value);

/// Gathers what the columns of some rows hold.
class Census {
 public:
  /// Where rows are in the dataset: their file, and an offset in it.
  using Origin = std::pair<std::size_t, std::int64_t>;

  explicit Census(Origin origin = {}) : origin_(origin) {}

  void start_row();
  /// `length` is a list's.
  void add(std::string_view column, Kind kind, std::uint32_t length = 0);
  /// The same for text, of which it keeps an example.
  void add_text(std::string_view column, std::string_view text);
  /// For a row that has no named columns.
  void give_up() { has_columns_ = false; }
  void merge(const Census& other);

  std::int64_t rows() const { return rows_; }
  /// In the order of their first appearance; none if there are too many, or a row had none.
  std::vector<Column> columns(Format format) const;
  /// One that holds only numbers, some with a decimal comma.
  std::optional<std::string> column_with_decimal_commas() const;
  /// One for each column that would be numbers but for a few values, such as a row of totals, and
  /// for an archive whose members do not make samples.
  std::vector<std::string> warnings(Format format) const;

 private:
  struct Tally {
    std::string name;
    std::pair<Origin, std::size_t> first_seen;
    unsigned kinds = 0;
    std::int64_t rows = 0;
    std::int64_t last_row = 0;
    std::int64_t numbers = 0;
    std::int64_t texts = 0;
    std::string example;
    std::uint32_t shortest = UINT32_MAX;
    std::uint32_t longest = 0;
  };

  Tally* find_or_add(std::string_view name, std::pair<Origin, std::size_t> seen);
  Column column_of(const Tally& tally, Format format) const;
  std::vector<std::string> warnings_about_samples() const;
  Tally* count(std::string_view column, Kind kind, std::uint32_t length);

  Origin origin_;
  std::vector<Tally> tallies_;
  std::map<std::string, std::size_t, std::less<>> by_name_;
  /// Rows mostly have their columns in the same order.
  std::size_t likely_next_ = 0;
  std::int64_t rows_ = 0;
  bool has_columns_ = true;
};

}  // namespace schedd::data
