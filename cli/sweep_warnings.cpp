#include "cli/sweep_warnings.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "model/placeholders.h"

namespace schedd::cli {
namespace {

using Warnings = std::vector<std::string>;

constexpr std::int64_t kRowsLookedAt = 1000;

/// Other braces are the command's own business, unless they nearly name a parameter or it uses
/// none.
void check_command(const JobSpec& spec, bool uses_some, Warnings& warnings) {
  std::vector<std::string> known = spec.tasks.names();
  known.emplace_back("index");
  for (const std::string& name : names_in_braces(spec.command)) {
    const auto meant = nearest(name, known);
    if (placeholder_named(spec.tasks, name) || (!meant && uses_some)) continue;
    warnings.push_back(fmt::format(
        "{{{}}} is not a parameter, and stays as it is; {}", name,
        meant ? fmt::format("did you mean {{{}}}?", *meant) : "the job has " + join(known, ", ")));
  }
}

void check_elsewhere(const JobSpec& spec, Warnings& warnings) {
  for (const std::string& name : names_in_braces({spec.output})) {
    if (name == "index" || name == "job" || name == "rank") continue;
    warnings.push_back(fmt::format(
        "{{{}}} stays as it is in --output, which knows {{job}}, {{index}} and {{rank}}", name));
  }
  for (const auto& [variable, value] : spec.env) {
    for (const std::string& name : names_in_braces({value})) {
      if (!placeholder_named(spec.tasks, name)) continue;
      warnings.push_back(
          fmt::format("{{{}}} stays as it is in the variable {}; only the command is filled in",
                      name, variable));
    }
  }
}

/// How to write text that looks as if it were meant to be something else; empty if it does not.
std::string_view advice_on(const Value& value) {
  const std::string word = lower(value.text);
  if (value.literal) return "";
  if (word == "true" || word == "false") return "a boolean is true or false, in lower case";
  const bool has_point = word.find_first_of(".,") != std::string::npos;
  if (has_point && to_number(replace_all(word, ",", "."))) return "a number is written like 0.01";
  return "";
}

/// A parameter that the command does not spell out is read as JSON, where its type matters.
void check_types(const TaskSet& tasks, std::set<std::string> settled, Warnings& warnings) {
  const auto check = [&](const std::string& name, const Value& value) {
    const std::string_view advice = advice_on(value);
    if (advice.empty() || !settled.insert(name).second) return;
    warnings.push_back(fmt::format("{}={} is passed as text; {}", name, value.text, advice));
  };
  for (const Axis& axis : tasks.grid) {
    for (const Value& value : axis.values) check(axis.name, value);
  }
  for (std::int64_t row = 0; row < std::min(tasks.row_count, kRowsLookedAt); ++row) {
    const ParameterRow values = tasks.rows.at(row, tasks.columns.size());
    for (std::size_t i = 0; i < values.size(); ++i) check(tasks.columns[i], values[i]);
  }
}

}  // namespace

Warnings sweep_warnings(const JobSpec& spec) {
  Warnings warnings;
  if (!spec.tasks.is_many()) return warnings;
  std::set<std::string> used;
  for (const std::string& name : names_in_braces(spec.command)) {
    if (const auto parameter = placeholder_named(spec.tasks, name)) used.insert(*parameter);
  }
  check_command(spec, !used.empty(), warnings);
  check_elsewhere(spec, warnings);
  check_types(spec.tasks, used, warnings);
  return warnings;
}

}  // namespace schedd::cli
