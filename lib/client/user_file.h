#pragma once

#include <string>

#include "wire/document.h"

namespace schedd::client {

/// The bytes of a file that a user named, where `-` is standard input: at most one more than
/// `limit`, which is enough to refuse it, however large or endless it is.
std::string read_user_bytes(const std::string& path, std::size_t limit);
/// Reads a YAML or JSON file that a user named; `-` is standard input.
wire::Document read_user_file(const std::string& path);

}  // namespace schedd::client
