#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/specs.h"

// `{lr}`, `{line}` and `{index}` in the command of a many-task job.
namespace schedd {

/// The command for one task. In a word, a placeholder becomes the value as it was typed. In a
/// shell's script it becomes a reference to the value's variable, so that a value is never parsed
/// as code. Refuses a placeholder where a script cannot refer to a variable.
std::vector<std::string> command_for(const JobSpec& spec, std::int64_t index, const Values& params);

/// Every name that stands in single braces in the command, whether or not it is a parameter's.
std::vector<std::string> names_in_braces(const std::vector<std::string>& command);

/// The parameter that `{name}` stands for, or "index". A file's columns match in any letter case.
std::optional<std::string> placeholder_named(const TaskSet& tasks, std::string_view name);

}  // namespace schedd
