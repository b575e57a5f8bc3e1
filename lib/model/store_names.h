#pragma once

#include <algorithm>
#include <array>
#include <string_view>

// How objects in S3 are named, and the variables by which the store is reached.
namespace schedd {

inline constexpr std::string_view kStoreScheme = "s3://";

inline bool is_in_store(std::string_view path) {
  return path.starts_with(kStoreScheme);
}

inline constexpr std::string_view kStoreVariablePrefix = "AWS_";

/// These say where the store is. They are no secret, and go with every job.
inline bool locates_store(std::string_view variable) {
  constexpr std::array<std::string_view, 4> kNames{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3",
                                                   "AWS_REGION", "AWS_DEFAULT_REGION"};
  return std::ranges::count(kNames, variable) > 0;
}

/// These say who asks. They make sense only together, so a task gets them from one place.
inline bool is_store_identity(std::string_view variable) {
  constexpr std::array<std::string_view, 5> kNames{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                                                   "AWS_SESSION_TOKEN", "AWS_PROFILE",
                                                   "AWS_DEFAULT_PROFILE"};
  return std::ranges::count(kNames, variable) > 0;
}

}  // namespace schedd
