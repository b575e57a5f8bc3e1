#pragma once

#include <cstdint>
#include <string>
#include <vector>

// The least that the system and the libraries need for what schedd does, with none of its code.
namespace schedd::bare {

/// Runs the command `count` times, `slots` at once.
void spawn_many(const std::vector<std::string>& command, std::int64_t count, std::int64_t slots);
/// Makes a database, and commits one small row at a time, as durably as the head does.
void commit_many(const std::string& path, std::int64_t count);
/// Prints a port on loopback, and answers every request there with the same few bytes.
void serve_for_ever();

}  // namespace schedd::bare
