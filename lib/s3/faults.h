#pragma once

#include "base/error.h"
#include "s3/transport.h"

namespace schedd::s3 {

inline constexpr long kForbidden = 403;
inline constexpr long kNotFound = 404;
inline constexpr long kPreconditionFailed = 412;
inline constexpr long kRangeNotSatisfiable = 416;

/// What went wrong with a request, and what that means for a user.
struct Fault {
  bool may_pass() const;
  bool has_expired() const;
  ErrorCode code() const;
  /// Repeats no credential, whatever the store said.
  std::string explain(const std::string& bucket, const std::string& asked_region,
                      const Settings& settings) const;

  Trouble trouble = Trouble::none;
  long status = 0;
  /// The store's name for it, and its words or libcurl's.
  std::string name;
  std::string words;
  /// Where the bucket is, if that is not where it was looked for.
  std::string region;
};

/// Unset if the request was done.
std::optional<Fault> fault_in(const Answer& answer, const std::string& method,
                              const std::string& asked_region);

}  // namespace schedd::s3
