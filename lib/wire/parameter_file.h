#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/task_set.h"

// The files that give a job its tasks. Each reader fills in the columns and rows of `tasks`, or
// refuses the file with its name and line.
namespace schedd::wire {

struct UserFile {
  std::string name;
  std::string content;
};

/// CSV with a header, JSON Lines, or one JSON list of objects. `mentioned` has the names that the
/// command has in braces, in lower case, which tell a header from a title.
void read_parameter_file(const UserFile& file, const std::set<std::string>& mentioned,
                         TaskSet& tasks);
/// A task for each line that is not blank.
void read_line_file(const UserFile& file, TaskSet& tasks);

/// Adds a row that is given by name. The first sets the columns, and the rest must have the same.
void add_named_row(Values values, TaskSet& tasks);
/// Refuses a value that cannot be put in a variable.
void check_parameter_value(const Value& value);
/// Refuses malformed names, too many, and two that would share a variable.
void check_parameter_names(const std::vector<std::string>& names);

}  // namespace schedd::wire
