#include "parquet/helper.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/size.h"
#include "base/text.h"
#include "model/limits.h"

namespace schedd::parquet {
namespace {

using data::Pickle;

struct Bytes {
  std::string_view content;
};

void put(Pickle& out, std::int64_t number) {
  out.integer(number);
}
void put(Pickle& out, bool truth) {
  out.boolean(truth);
}
void put(Pickle& out, std::string_view text) {
  out.text(text);
}
void put(Pickle& out, Bytes bytes) {
  out.bytes(bytes.content);
}
void put(Pickle& out, const Pickle& value) {
  out.append(value);
}
void put(Pickle& out, const View& view) {
  view.write_to(out);
}
void put(Pickle& out, const Columns& columns) {
  write_to(out, columns);
}

template <typename... Values>
Pickle tuple_of(const Values&... values) {
  Pickle tuple;
  tuple.begin_tuple();
  (put(tuple, values), ...);
  tuple.end_tuple();
  return tuple;
}

template <typename Items, typename Make>
Pickle list_of(const Items& items, Make make) {
  Pickle list;
  list.begin_list();
  for (const auto& item : items) put(list, make(item));
  list.end_list();
  return list;
}

template <typename Items>
Pickle list_of(const Items& items) {
  return list_of(
      items, [](const auto& item) -> const auto& { return item; });
}

template <typename Argument>
std::string path_in(const Argument& argument) {
  if constexpr (std::is_same_v<Argument, View>) return argument.file().path;
  return "";
}

Pickle none() {
  Pickle value;
  value.none();
  return value;
}

template <typename Number>
std::vector<Number> numbers_in(const std::string& packed) {
  std::vector<Number> numbers(packed.size() / sizeof(Number));
  if (!numbers.empty()) std::memcpy(numbers.data(), packed.data(), numbers.size() * sizeof(Number));
  return numbers;
}

data::Rows rows_in(std::string lines) {
  if (lines.size() > UINT32_MAX)
    bad_input("a few thousand rows of Parquet come to more than 4GiB of JSON");
  data::Rows rows{std::move(lines)};
  for (std::size_t end = 0; (end = rows.bytes.find('\n', end)) != std::string::npos;)
    rows.ends.push_back(static_cast<std::uint32_t>(++end));
  return rows;
}

Pickle filter_of(const Filter& filter) {
  const auto operand = [](const Value& value) { return tuple_of(value.text, value.literal); };
  return tuple_of(filter.column, kComparisonNames.at(static_cast<std::size_t>(filter.comparison)),
                  list_of(filter.operands, operand));
}

Pickle summing_of(const Aggregate& aggregate) {
  const auto measure = [](const Measure& one) {
    return tuple_of(one.column, one.statistic == Statistic::count);
  };
  return tuple_of(list_of(aggregate.by), list_of(aggregate.measures, measure));
}

stages::Terms terms_in(Parts parts) {
  stages::Terms terms{rows_in(std::move(parts.at(1))), numbers_in<std::int32_t>(parts.at(2))};
  for (std::size_t at = 3; at < parts.size(); at += 3) {
    stages::Terms::Column& column = terms.columns.emplace_back();
    if (parts[at] == "i") column.integers = numbers_in<std::int64_t>(parts.at(at + 1));
    if (parts[at] == "f") column.reals = numbers_in<double>(parts.at(at + 1));
    column.are_there = std::move(parts.at(at + 2));
  }
  return terms;
}

}  // namespace

Columns columns_of(const ColumnTypes& types, const Names& order) {
  Columns columns;
  ColumnTypes rest = types;
  for (const std::string& name : order) {
    if (auto entry = rest.extract(name))
      columns.push_back({.name = name, .arrow_type = std::move(entry.mapped())});
  }
  for (const auto& [name, type] : rest) columns.push_back({.name = name, .arrow_type = type});
  return columns;
}

void write_to(Pickle& pickle, const Columns& columns) {
  pickle.append(list_of(columns, [](const data::Column& column) {
    return tuple_of(column.name, column.arrow_type);
  }));
}

template <typename... Arguments>
Parts Helper::call(std::string_view method, const Arguments&... arguments) {
  if (!process_ || !process_->is_running()) process_.emplace(subject_);
  if (method != "read") in_hand_ = (std::string() + ... + path_in(arguments));
  try {
    return process_->call(tuple_of(method, arguments...));
  } catch (const Error& error) {
    // A crash, unlike a refusal, does not say where it was.
    if (error.code() != ErrorCode::failed || in_hand_.empty()) throw;
    fail(error.code(), "{}: {}", printable(in_hand_), error.what());
  }
}

void Helper::begin_survey(bool is_strict) {
  call("begin_survey", is_strict);
}

std::vector<RowGroup> Helper::survey(const View& view) {
  return numbers_in<RowGroup>(
      call("survey", view, static_cast<std::int64_t>(view.file().named_length)).at(0));
}

Schema Helper::end_survey() {
  const Parts parts = call("end_survey");
  Schema schema;
  for (const std::string_view line : split(parts.at(0), '\n')) {
    if (!line.empty()) schema.warnings.push_back(printable(line));
  }
  for (std::size_t at = 1; at < parts.size(); at += 3) {
    schema.columns.push_back(
        {.name = parts[at], .type = data::Type::json, .arrow_type = parts.at(at + 2)});
    schema.type_names.push_back(parts[at + 1]);
  }
  if (std::ssize(schema.columns) > limits::kColumns)
    bad_input("{}: there are more than the limit of {} columns", printable(subject_),
              limits::kColumns);
  return schema;
}

void Helper::begin_batches(const Columns& columns) {
  call("begin_batches", columns);
}

Parts Helper::batches(const Pickle& order, std::string_view form) {
  return call("batches", order, form);
}

data::Rows Helper::lines(const Pickle& order) {
  return rows_in(std::move(call("lines", order).at(0)));
}

void Helper::begin_scan(const Columns& columns, std::span<const Stage> stages) {
  std::set<std::string> needed;
  bool needs_all = true;
  std::vector<Pickle> filters;
  Pickle summing = none();
  for (const Stage& stage : stages) {
    const bool sums = stage.kind == StageKind::aggregate;
    if (!sums && stage.kind != StageKind::filter && stage.kind != StageKind::select) break;
    for (const std::string& name : stage.is_implied ? *stage.columns : stage.columns_demanded())
      needed.insert(name);
    if (stage.kind == StageKind::filter) filters.push_back(filter_of(stage.filter));
    needs_all = needs_all && stage.kind == StageKind::filter;
    if (!sums) continue;
    summing = summing_of(stage.aggregate);
    break;
  }
  call("begin_scan", columns, needs_all ? none() : list_of(needed), list_of(filters), summing);
}

std::vector<Choice> Helper::choose(const View& view, Span groups) {
  std::vector<Choice> choices;
  for (const std::string& part : call("choose", view, groups.begin, groups.end)) {
    const auto numbers = numbers_in<std::int64_t>(part);
    Choice& choice = choices.emplace_back();
    choice.is_read = numbers.at(0) != 0;
    choice.skipped_bytes = numbers.at(1);
    for (std::size_t at = 2; at < numbers.size(); at += 2)
      choice.needed.push_back({numbers[at], numbers.at(at + 1)});
  }
  return choices;
}

void Helper::begin_reading(const View& view, std::int64_t group) {
  call("begin_reading", view, group);
}

std::optional<Scanned> Helper::read() {
  Parts parts = call("read");
  if (parts.empty()) return std::nullopt;
  Scanned scanned;
  if (parts.front() == "terms") {
    scanned.terms = terms_in(std::move(parts));
  } else {
    scanned.rows = rows_in(std::move(parts.at(1)));
    scanned.numbers = numbers_in<std::int64_t>(parts.at(2));
  }
  return scanned;
}

std::string Helper::spell(const data::Column& column, std::string_view moment) {
  return call("spell", Columns{column}, moment).at(0);
}

void Helper::check_types(const Columns& columns) {
  call("check_types", columns);
}

void Helper::begin_writing(const process::Path& path, const Columns& known) {
  call("begin_writing", Bytes{path.native()}, known);
}

void Helper::write(std::string_view json_lines) {
  call("write", Bytes{json_lines});
}

void Helper::end_writing() {
  call("end_writing");
}

bool Helper::has_schema(const View& view, const Columns& columns) {
  return numbers_in<std::int64_t>(call("has_schema", view, columns).at(0)).at(0) != 0;
}

std::int64_t Helper::size_as_written(const View& view) {
  return numbers_in<std::int64_t>(call("size_as_written", view).at(0)).at(0);
}

void Helper::rewrite(const View& view, const Columns& columns, const process::Path& path) {
  call("rewrite", view, columns, Bytes{path.native()});
}

}  // namespace schedd::parquet
