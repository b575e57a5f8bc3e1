#pragma once

#include "scan/tape.h"
#include "wire/json.h"

namespace schedd::wire {

/// Takes and refuses just what parse_json() does, since what that has let in must load again.
scan::Tape tape_of(std::string_view json);
Json tree_of(const scan::Token& token);

}  // namespace schedd::wire
