#include "wire/parameter_file.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "model/limits.h"
#include "wire/encoding.h"
#include "wire/table_layout.h"
#include "wire/values.h"

namespace schedd::wire {
namespace {

/// Runs `read`, and puts the file and the line that it had reached before any complaint of its.
template <typename Read>
void read_text(const UserFile& file, const TaskSet& tasks, Read read) {
  const std::string name = printable(file.name);
  if (file.content.size() > limits::kParameterFileBytes) {
    bad_input("{}: the file is larger than the limit of {} bytes", name,
              limits::kParameterFileBytes);
  }
  if (file.content.starts_with("PK\3\4") || file.content.starts_with("\xD0\xCF\x11\xE0")) {
    bad_input("{}: this is a spreadsheet or an archive; save the sheet as CSV", name);
  }
  const std::string text = to_utf8(file.name, file.content);
  int line = 0;
  try {
    read(std::string_view(text), line);
    line = 0;
    if (tasks.row_count == 0) bad_input("there are no rows to run");
  } catch (const Error& error) {
    bad_input("{}{}: {}", name, line > 0 ? fmt::format(":{}", line) : "", error.what());
  }
}

/// Calls `visit` with each line that is not blank, however lines end.
template <typename Visit>
void for_each_line(std::string_view text, int& line, Visit visit) {
  for (line = 1; !text.empty(); ++line) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (!trim(text.substr(0, end)).empty()) visit(text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
}

void add_object(const Json& object, TaskSet& tasks) {
  if (!object.is_object()) bad_input("expected an object such as {{\"lr\": 0.1}}");
  Values values;
  for (const auto& [name, value] : object.items()) values[name] = value_of(value);
  add_named_row(std::move(values), tasks);
}

Json parse_row(std::string_view text) {
  return parse_json(quote_non_finite(text));
}

Json parse_line(std::string_view line) {
  try {
    return parse_row(line);
  } catch (const Error& error) {
    bad_input("{}", replace_all(error.what(), "at line 1, ", "at "));
  }
}

void read_json_list(std::string_view text, TaskSet& tasks) {
  for (const Json& item : parse_row(text)) {
    try {
      add_object(item, tasks);
    } catch (const Error& error) {
      bad_input("item {}: {}", tasks.row_count + 1, error.what());
    }
  }
}

void take_header(const CsvRecord& header, TaskSet& tasks) {
  tasks.columns = filled_cells(header);
  for (std::size_t i = 0; i < tasks.columns.size(); ++i) {
    const std::string& name = tasks.columns[i];
    if (name.empty()) bad_input("column {} has no name; give it one, or take it out", i + 1);
    if (to_number(name)) {
      bad_input("this has the number {} where the header should name a column", quote(name));
    }
  }
  check_parameter_names(tasks.columns);
}

/// Refuses a row that is more likely a remark on the table than a trial.
void check_is_trial(const CsvRecord& record, bool is_first) {
  if (record.starts_with_quote) return;
  const std::string first = lower(record.cells.front());
  const auto is_unit = [](const std::string& cell) {
    const bool bracketed = (cell.starts_with('(') && cell.ends_with(')')) ||
                           (cell.starts_with('[') && cell.ends_with(']'));
    return cell.empty() || cell == "-" ||
           (bracketed && cell.size() > 2 && cell.find_first_of("0123456789") == std::string::npos);
  };
  std::string_view kind;
  if (first.starts_with('#')) kind = "a comment";
  if (first == "total" || first == "subtotal" || first == "grand total") kind = "a total";
  if (is_first && std::ranges::all_of(record.cells, is_unit)) kind = "the columns' units";
  if (kind.empty()) return;
  bad_input(
      "this row looks like {}; take it out or, if it is a trial, put its first value in quotes",
      kind);
}

void add_record(CsvRecord record, TaskSet& tasks) {
  // Where files were joined, each has brought its byte-order mark.
  if (record.cells.front().starts_with(kByteOrderMark))
    record.cells.front().erase(0, kByteOrderMark.size());
  check_is_trial(record, tasks.row_count == 0);
  const std::size_t width = tasks.columns.size();
  const std::vector<std::string> filled = filled_cells(record);
  if (record.cells.size() < width || filled.size() > width) {
    bad_input("this row has {}, but the header has {} ({})",
              count_of(std::max(filled.size(), std::min(record.cells.size(), width)), "value"),
              width, join(tasks.columns, ", "));
  }
  if (filled == tasks.columns) bad_input("this row repeats the header; take it out");
  ParameterRow row;
  for (std::size_t i = 0; i < width; ++i) {
    check_parameter_value(row.emplace_back(Value::typed(record.cells[i])));
  }
  tasks.add_row(row);
}

void read_csv(std::string_view text, const std::set<std::string>& mentioned, int& line,
              TaskSet& tasks) {
  // Excel's own way of naming the separator.
  const bool is_told = text.starts_with("sep=") && text.find_first_of("\r\n") == 5;
  const std::string_view candidates = is_told ? text.substr(4, 1) : ",;\t|";
  if (is_told) text.remove_prefix(5);
  const TableLayout layout = layout_of(text, candidates, mentioned);
  CsvReader reader(text, layout.separator);
  try {
    for (std::size_t number = 0; auto record = reader.next(); ++number) {
      if (number == layout.titles) take_header(*record, tasks);
      const bool is_fence = !record->starts_with_quote && record->cells.front() == "```";
      if (number > layout.titles && !is_fence) add_record(std::move(*record), tasks);
    }
  } catch (const Error&) {
    line = reader.line();
    throw;
  }
}

}  // namespace

void check_parameter_value(const Value& value) {
  constexpr std::size_t kLongest = limits::kWordBytes / 2;
  if (value.text.find('\0') != std::string::npos) bad_input("a NUL character is not allowed");
  if (value.text.size() > kLongest) {
    bad_input("a value of {} bytes is too long; the limit is {}", value.text.size(), kLongest);
  }
}

void check_parameter_names(const std::vector<std::string>& names) {
  if (names.size() > limits::kParameters) {
    bad_input("{} parameters are too many; the limit is {}", names.size(), limits::kParameters);
  }
  std::map<std::string, std::string> by_variable;
  for (const std::string& name : names) {
    check_parameter_name(name);
    const auto [other, is_first] = by_variable.emplace(variable_of(name), name);
    if (is_first) continue;
    if (other->second == name) bad_input("the parameter '{}' is given twice", name);
    bad_input("'{}' and '{}' would both be the variable {}; rename one", other->second, name,
              other->first);
  }
}

void add_named_row(Values values, TaskSet& tasks) {
  if (tasks.row_count == 0) {
    for (const auto& entry : values) tasks.columns.push_back(entry.first);
    if (values.empty()) bad_input("this row has no parameters");
    check_parameter_names(tasks.columns);
  }
  ParameterRow row;
  for (const std::string& name : tasks.columns) {
    auto value = values.extract(name);
    if (value.empty()) {
      bad_input("this row lacks '{}', which the first row has; give null if it has no value", name);
    }
    check_parameter_value(row.emplace_back(std::move(value.mapped())));
  }
  if (!values.empty()) {
    bad_input("this row has {}, which the first row lacks; give null where it has no value",
              quote(values.begin()->first));
  }
  tasks.add_row(row);
}

void read_parameter_file(const UserFile& file, const std::set<std::string>& mentioned,
                         TaskSet& tasks) {
  const std::string name = lower(file.name);
  const bool named_json =
      name.ends_with(".jsonl") || name.ends_with(".ndjson") || name.ends_with(".json");
  read_text(file, tasks, [&](std::string_view text, int& line) {
    const std::string_view content = trim(text);
    if (content.starts_with('[') && trim(content.substr(1)).starts_with('{')) {
      return read_json_list(text, tasks);
    }
    if (!named_json && !content.starts_with('{')) return read_csv(text, mentioned, line, tasks);
    for_each_line(text, line, [&](std::string_view row) { add_object(parse_line(row), tasks); });
  });
}

void read_line_file(const UserFile& file, TaskSet& tasks) {
  tasks.columns = {"line"};
  read_text(file, tasks, [&](std::string_view text, int& line) {
    for_each_line(text, line, [&](std::string_view content) {
      Value value = Value::typed(content);
      check_parameter_value(value);
      tasks.add_row({std::move(value)});
    });
  });
}

}  // namespace schedd::wire
