#pragma once

#include <map>
#include <string>
#include <string_view>

namespace schedd::s3 {

/// A setting under a heading such as `s3 =` has the key `s3.NAME`.
using Profile = std::map<std::string, std::string>;

/// Reads AWS's `config` or `credentials` file, by the names of its profiles. A line that it refuses
/// is named by its number alone, since it may hold a secret.
std::map<std::string, Profile> parse_profiles(const std::string& file, std::string_view content);

}  // namespace schedd::s3
