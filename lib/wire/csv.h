#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/value.h"

namespace schedd::wire {

struct CsvRecord {
  /// Where it starts, from 1.
  int line = 0;
  std::vector<std::string> cells;
  bool starts_with_quote = false;
};

/// Reads the records of RFC 4180 with any separator and any kind of line end. Spaces around a cell
/// are dropped unless they are inside its quotes, and so are records whose cells are all empty.
class CsvReader {
 public:
  CsvReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  /// Refuses a quote that is not closed, or text after a closing one.
  std::optional<CsvRecord> next();
  /// Where the record that was read last, or refused, starts.
  int line() const { return record_line_; }

 private:
  std::string read_quoted();
  void skip_padding();
  bool take_line_end();

  std::string_view rest_;
  char separator_;
  int line_ = 1;
  int record_line_ = 1;
};

/// One line of CSV. Text that a spreadsheet would run as a formula gets a `'` before it.
std::string csv_line(const std::vector<Value>& cells);

}  // namespace schedd::wire
