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

/// The variables of one family make sense only together, so a task gets them all from one place.
enum class StoreFamily { none, endpoint, region, identity };

inline StoreFamily store_family_of(std::string_view variable) {
  if (variable == "AWS_ENDPOINT_URL" || variable == "AWS_ENDPOINT_URL_S3")
    return StoreFamily::endpoint;
  if (variable == "AWS_REGION" || variable == "AWS_DEFAULT_REGION") return StoreFamily::region;
  constexpr std::array<std::string_view, 5> kIdentity{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                                                      "AWS_SESSION_TOKEN", "AWS_PROFILE",
                                                      "AWS_DEFAULT_PROFILE"};
  return std::ranges::count(kIdentity, variable) > 0 ? StoreFamily::identity : StoreFamily::none;
}

/// These are no secret, and go with every job.
inline bool locates_store(std::string_view variable) {
  const StoreFamily family = store_family_of(variable);
  return family == StoreFamily::endpoint || family == StoreFamily::region;
}

}  // namespace schedd
