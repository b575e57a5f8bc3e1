#pragma once

#include <optional>
#include <string>

#include "model/specs.h"

namespace schedd::s3 {

struct Credentials {
  std::string key_id;
  std::string secret;
  /// Of temporary ones.
  std::string token;
  /// Where they came from, for messages.
  std::string source;

  bool operator==(const Credentials&) const = default;
};

enum class Style { automatic, path, host };

/// How the store is reached, by AWS's standard variables and profile files.
struct Settings {
  /// May run the profile's `credential_process`. What it refuses is bad input.
  static Settings from(const Environment& env);

  /// Unset for anonymous requests.
  std::optional<Credentials> credentials;
  /// Empty if the store is to say.
  std::string region;
  /// `SCHEME://HOST[:PORT][/PATH]`, or empty for Amazon's.
  std::string endpoint;
  Style style = Style::automatic;
  std::string ca_bundle;
  int attempts = 10;
};

bool is_region_name(std::string_view name);

}  // namespace schedd::s3
