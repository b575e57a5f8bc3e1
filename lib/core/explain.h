#pragma once

#include "core/core.h"

// Why unfinished jobs and tasks are not simply running. The sentence is empty if they are.
namespace schedd {

Explanation explain_job(const Core& core, const Job& job);
Explanation explain_task(const Core& core, const Task& task);

}  // namespace schedd
