#pragma once

#include <string>
#include <vector>

#include "model/specs.h"

namespace schedd::cli {

/// What is allowed in a many-task job, but is more likely a slip that would spoil the whole sweep.
std::vector<std::string> sweep_warnings(const JobSpec& spec);

}  // namespace schedd::cli
