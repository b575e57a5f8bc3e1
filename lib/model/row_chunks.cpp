#include "model/row_chunks.h"

#include "base/error.h"
#include "base/text.h"

namespace schedd {
namespace {

struct Cell {
  std::string_view text;
  bool literal;
};

Cell take_cell(std::string_view& chunk) {
  const std::size_t mark = chunk.find_first_of("=:");
  const auto length =
      mark == std::string_view::npos ? std::nullopt : to_integer(chunk.substr(0, mark));
  if (!length || *length < 0 || *length >= std::ssize(chunk.substr(mark))) {
    bad_input("the rows of a parameter file are cut short");
  }
  const Cell cell{chunk.substr(mark + 1, *length), chunk[mark] == '='};
  chunk.remove_prefix(mark + 1 + *length);
  return cell;
}

ParameterRow take_row(std::string_view& chunk, std::size_t width) {
  ParameterRow row;
  row.reserve(width);
  while (row.size() < width) {
    const Cell cell = take_cell(chunk);
    row.push_back({std::string(cell.text), cell.literal});
  }
  return row;
}

}  // namespace

void RowChunks::append(std::int64_t row, const ParameterRow& values) {
  std::string& chunk = by_number[row / kRowsEach];
  for (const Value& value : values) {
    chunk.append(std::to_string(value.text.size()))
        .append(value.literal ? "=" : ":")
        .append(value.text);
  }
}

ParameterRow RowChunks::at(std::int64_t row, std::size_t width) const {
  std::string_view chunk = by_number.at(row / kRowsEach);
  for (std::size_t skipped = 0; skipped < row % kRowsEach * width; ++skipped) take_cell(chunk);
  return take_row(chunk, width);
}

std::vector<ParameterRow> RowChunks::unpack(std::string_view chunk, std::size_t width) {
  std::vector<ParameterRow> rows;
  while (!chunk.empty()) rows.push_back(take_row(chunk, width));
  return rows;
}

}  // namespace schedd
