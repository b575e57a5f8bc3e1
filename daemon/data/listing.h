#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "data/index.h"

// Looking at what a user named. Whatever cannot be read is bad input that names it.
namespace schedd::helper {

/// `look` is stat or lstat.
struct stat status_of(const std::string& path, decltype(&stat) look = stat);
data::SourceFile file_from(std::string path, const struct stat& status);
/// Sorted.
std::vector<std::string> names_in(const std::string& folder);

}  // namespace schedd::helper
