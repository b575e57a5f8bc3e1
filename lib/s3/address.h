#pragma once

#include <string>
#include <string_view>

namespace schedd::s3 {

/// `s3://BUCKET/KEY`. The key is taken letter for letter: nothing in it is an escape.
struct Address {
  /// Refuses a bucket or a key that no store could have.
  static Address of(std::string_view url);

  std::string url() const;

  std::string bucket;
  std::string key;
};

}  // namespace schedd::s3
