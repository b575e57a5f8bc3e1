#pragma once

#include <set>
#include <string>
#include <string_view>

#include "wire/csv.h"

namespace schedd::wire {

/// How a person has laid out a table of parameters.
struct TableLayout {
  char separator = ',';
  /// How many records stand above the header: titles, notes and comments.
  std::size_t titles = 0;
};

/// Judges by the first records. `mentioned` has names, in lower case, that the header is likely to
/// have.
TableLayout layout_of(std::string_view text, std::string_view separators,
                      const std::set<std::string>& mentioned);

/// Less the empty cells that a spreadsheet pads a row with.
std::vector<std::string> filled_cells(const CsvRecord& record);

}  // namespace schedd::wire
