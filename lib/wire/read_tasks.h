#pragma once

#include "wire/requests.h"

namespace schedd::wire {

/// Reads `array`, `param`, `params` and `each_line`, and checks the command's placeholders.
void read_tasks(const Keys& keys, const Submitter* submitter, JobSpec& spec);

}  // namespace schedd::wire
