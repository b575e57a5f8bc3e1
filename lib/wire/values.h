#pragma once

#include <string>

#include "model/value.h"
#include "wire/json.h"

namespace schedd::wire {

/// Refuses a value that is nested too deeply. Numbers stay as they were typed.
Value value_of(const Json& json);

/// Puts quotes around NaN and the infinities, which Python and C print bare and JSON lacks.
std::string quote_non_finite(std::string_view json);

/// Refuses results whose keys are empty or too long, or that are larger than `most_bytes`.
void check_results(const Values& values, std::size_t most_bytes);

}  // namespace schedd::wire
