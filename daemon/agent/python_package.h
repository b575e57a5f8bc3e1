#pragma once

#include "process/files.h"

namespace schedd::agent {

/// Writes the `schedd` Python package, which is built into this program, so that tasks can import
/// it from `folder` without installing anything.
void unpack_python_package(const process::Path& folder);

}  // namespace schedd::agent
