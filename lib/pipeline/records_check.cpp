#include "pipeline/records_check.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace schedd::pipeline {
namespace {

constexpr std::size_t kColumnsNamed = 20;

/// What is known of the records that a stage gives.
struct Records {
  RecordFormat format = RecordFormat::jsonl;
  std::optional<Names> columns;
  /// Of those that come unchanged from Parquet.
  ColumnTypes types;
};

std::set<std::string> set_of(const Names& names) {
  return {names.begin(), names.end()};
}

/// A type must not be forced on values of that column that have none.
ColumnTypes joined_types(const Records& some, const Records& more) {
  ColumnTypes all;
  for (const auto& [own, other] : {std::pair(&some, &more), std::pair(&more, &some)}) {
    for (const auto& [column, type] : own->types) {
      const bool lacks_it = other->columns && std::ranges::count(*other->columns, column) == 0;
      if (!lacks_it && !other->types.contains(column)) continue;
      std::string& lines = all[column];
      for (const std::string_view line : split(type, '\n')) {
        if (std::ranges::count(split(lines, '\n'), line) == 0)
          lines.append(lines.empty() ? "" : "\n").append(line);
      }
    }
  }
  return all;
}

Records joined(Records all, const Records& more, const Stage& join_stage) {
  if (all.format != more.format) {
    refuse(join_stage, fmt::format("this joins {} and {}; convert one of them first",
                                   name_of(all.format), name_of(more.format)));
  }
  all.types = joined_types(all, more);
  if (!all.columns || !more.columns) return {all.format, std::nullopt, all.types};
  if (all.format == RecordFormat::csv && set_of(*all.columns) != set_of(*more.columns)) {
    refuse(join_stage,
           fmt::format("this joins CSV with the columns {} and {}; select the same from each",
                       quote(join(*all.columns, ",")), quote(join(*more.columns, ","))));
  }
  for (const std::string& name : *more.columns) {
    if (std::ranges::count(*all.columns, name) == 0) all.columns->push_back(name);
  }
  return all;
}

std::optional<Names> columns_after(const Stage& stage, const Records& input) {
  if (stage.output == RecordFormat::lines) return Names{std::string(kLineColumn)};
  if (stage.kind == StageKind::read || stage.kind == StageKind::select) return stage.columns;
  if (stage.kind == StageKind::map || stage.kind == StageKind::reduce) return std::nullopt;
  if (stage.kind != StageKind::aggregate) return input.columns;
  Names names = stage.aggregate.by;
  for (const Measure& measure : stage.aggregate.measures) names.push_back(measure.name());
  if (set_of(names).size() < names.size()) {
    refuse(stage, "two columns of the result would have the same name");
  }
  return names;
}

ColumnTypes types_after(const Stage& stage, ColumnTypes types) {
  if (stage.kind == StageKind::read) return stage.types;
  // CSV has no types, and cannot tell null from empty text.
  if (stage.output != RecordFormat::jsonl || stage.kind == StageKind::reduce) return {};
  ColumnTypes kept;
  const auto keep = [&](const std::string& column, const std::string& as) {
    if (types.contains(column)) kept[as] = types.at(column);
  };
  if (stage.kind == StageKind::select) {
    for (const std::string& column : *stage.columns) keep(column, column);
  } else if (stage.kind == StageKind::map) {
    for (const std::string& column : stage.transform.keeps) keep(column, column);
  } else if (stage.kind == StageKind::aggregate) {
    for (const std::string& column : stage.aggregate.by) keep(column, column);
    for (const Measure& measure : stage.aggregate.measures) {
      if (measure.statistic == Statistic::min || measure.statistic == Statistic::max)
        keep(measure.column, measure.name());
    }
  } else {
    return types;
  }
  return kept;
}

/// Gives a stage the types that matter to it. One that a write declares stays on the first line.
void note_types(Stage& stage, const Names& named, const ColumnTypes& types) {
  for (const auto& [column, type] : types) {
    const bool is_named = stage.kind != StageKind::select && std::ranges::count(named, column) > 0;
    if (!stage.target.is_parquet && !is_named) continue;
    std::string& lines = stage.types[column];
    lines.append(lines.empty() ? "" : "\n").append(type);
  }
}

Records follow(Stage& stage, const Records& input) {
  Names named = stage.columns_demanded();
  for (const Names& promised : {stage.transform.keeps, stage.transform.uses.value_or(Names())}) {
    named.insert(named.end(), promised.begin(), promised.end());
  }
  if (stage.kind == StageKind::write) {
    for (const auto& [column, type] : stage.types) named.push_back(column);
  }
  for (const std::string& column : named) {
    if (!input.columns || std::ranges::count(*input.columns, column) > 0) continue;
    std::string why = complaint_about_column(column, *input.columns);
    if (input.format == RecordFormat::lines) {
      why += "; after a map that writes JSON Lines or CSV, give it an 'output'";
    }
    refuse(stage, why);
  }
  stage.input = stage.kind == StageKind::read ? stage.output.value() : input.format;
  const bool needs_columns =
      stage.kind == StageKind::aggregate && stage.input == RecordFormat::lines;
  if (!stage.output) stage.output = needs_columns ? RecordFormat::jsonl : stage.input;
  const bool converts = stage.kind == StageKind::convert || stage.kind == StageKind::write;
  if (converts && stage.output == RecordFormat::lines && stage.input != RecordFormat::lines) {
    refuse(stage, "records with columns cannot become lines; give jsonl or csv");
  }
  if (converts) stage.columns = input.columns;
  note_types(stage, named, input.types);
  return {*stage.output, columns_after(stage, input), types_after(stage, input.types)};
}

}  // namespace

void refuse(const Stage& stage, std::string_view why) {
  bad_input("{}: {}", stage.place, why);
}

std::string complaint_about_column(const std::string& column, const Names& others) {
  std::string text = fmt::format("no record has the column {}", quote(column));
  if (const auto meant = nearest(column, others))
    return text + "; did you mean " + quote(*meant) + "?";
  if (others.empty()) return text;
  const Names some(others.begin(),
                   others.begin() + std::min(std::ssize(others), std::ptrdiff_t{kColumnsNamed}));
  return fmt::format("{}; here there {} {}{}", text, others.size() == 1 ? "is just" : "are",
                     printable(join(some, ", ")), some.size() < others.size() ? " and more" : "");
}

void check_records(Graph& graph) {
  std::map<int, Records> given;
  for (const int number : graph.in_order()) {
    auto& [stage, inputs] = graph.at(number);
    Records input = inputs.empty() ? Records() : given.at(inputs.front());
    for (std::size_t i = 1; i < inputs.size(); ++i)
      input = joined(input, given.at(inputs[i]), stage);
    given[number] = follow(stage, input);
  }
}

}  // namespace schedd::pipeline
