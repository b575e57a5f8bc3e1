#include "wire/table_layout.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "model/task_set.h"

namespace schedd::wire {
namespace {

constexpr std::size_t kSampledRecords = 50;
constexpr std::size_t kMostTitles = 10;

/// The first records of a file, as one separator cuts them.
struct Sample {
  char separator = ',';
  std::vector<CsvRecord> records;
  /// The most common number of cells, and how many records have it.
  std::size_t width = 1;
  std::size_t agreeing = 0;
  std::size_t most_filled = 0;
};

Sample sample_of(std::string_view text, char separator) {
  Sample sample{separator};
  CsvReader reader(text, separator);
  std::map<std::size_t, std::size_t> widths;
  try {
    while (auto record = sample.records.size() < kSampledRecords ? reader.next() : std::nullopt) {
      const std::size_t agreeing = ++widths[record->cells.size()];
      if (agreeing >= sample.agreeing) {
        sample.width = record->cells.size();
        sample.agreeing = agreeing;
      }
      sample.most_filled = std::max(sample.most_filled, filled_cells(*record).size());
      sample.records.push_back(std::move(*record));
    }
  } catch (const Error&) {
    // With the right separator, reading the file says where; with a wrong one it is no fault.
  }
  return sample;
}

bool could_be_header(const CsvRecord& record) {
  return std::ranges::all_of(filled_cells(record), is_parameter_name);
}

/// A separator that makes a row of names is best, and then the one whose rows agree most.
Sample choose_separator(std::string_view text, std::string_view candidates) {
  const auto merit = [](const Sample& sample) {
    const bool has_header = std::ranges::any_of(sample.records, [](const CsvRecord& record) {
      return record.cells.size() > 1 && could_be_header(record);
    });
    // Without a header, one that does not even cut the first row is only part of the values.
    const bool counts =
        has_header || (!sample.records.empty() && sample.records.front().cells.size() > 1);
    return std::pair(has_header, counts && sample.width > 1 ? sample.agreeing : 0);
  };
  Sample best = sample_of(text, candidates.front());
  for (const char separator : candidates.substr(1)) {
    Sample other = sample_of(text, separator);
    if (merit(other) > merit(best)) best = std::move(other);
  }
  return best;
}

/// Whether the record, which has another below it, stands above the header.
bool is_title(const Sample& sample, std::size_t number) {
  const CsvRecord& record = sample.records[number];
  const CsvRecord& below = sample.records[number + 1];
  const std::size_t filled = filled_cells(record).size();
  const bool is_narrower = filled < sample.most_filled && filled < sample.width;
  const bool is_set_apart = below.line > record.line + 1 && could_be_header(below);
  if (!could_be_header(record)) {
    return record.cells.front().starts_with('#') || is_narrower || is_set_apart ||
           (sample.width > 1 && record.cells.size() > sample.width);
  }
  // It could be the header itself, so the one below must be a much better one.
  const bool numbers_start_later =
      number + 2 < sample.records.size() && sample.records[number + 2].line == below.line + 1 &&
      std::ranges::any_of(sample.records[number + 2].cells,
                          [](const auto& cell) { return to_number(cell).has_value(); });
  return (filled == 1 && is_narrower && could_be_header(below)) ||
         (is_set_apart && numbers_start_later);
}

std::size_t titles_in(const Sample& sample, const std::set<std::string>& mentioned) {
  const auto is_mentioned = [&](const std::string& cell) {
    return mentioned.contains(lower(cell));
  };
  for (std::size_t number = 0; number < std::min(sample.records.size(), kMostTitles); ++number) {
    const CsvRecord& record = sample.records[number];
    const bool is_comment = record.cells.front().starts_with('#');
    const bool is_prose = !could_be_header(record) && filled_cells(record).size() != sample.width;
    if (!is_comment && !is_prose && std::ranges::any_of(record.cells, is_mentioned)) return number;
  }
  std::size_t titles = 0;
  while (titles + 1 < sample.records.size() && is_title(sample, titles)) ++titles;
  return titles;
}

}  // namespace

std::vector<std::string> filled_cells(const CsvRecord& record) {
  std::vector<std::string> cells = record.cells;
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

TableLayout layout_of(std::string_view text, std::string_view separators,
                      const std::set<std::string>& mentioned) {
  const Sample sample = choose_separator(text, separators);
  return {sample.separator, titles_in(sample, mentioned)};
}

}  // namespace schedd::wire
