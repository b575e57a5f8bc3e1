#include "s3/address.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "model/store_names.h"

namespace schedd::s3 {
namespace {

constexpr std::size_t kLongestBucket = 255;
constexpr std::size_t kLongestKey = 1024;

/// Wider than Amazon's rule for new buckets, since old ones and other stores allow more.
bool is_bucket_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  };
  return !name.empty() && name.size() <= kLongestBucket && !name.starts_with('.') &&
         std::ranges::all_of(name, is_allowed);
}

}  // namespace

Address Address::of(std::string_view url) {
  ensure(is_in_store(url), "an address starts with its scheme");
  const std::string_view rest = url.substr(kStoreScheme.size());
  const auto [bucket, key] = split_once(rest, '/').value_or(std::pair(rest, ""));
  if (bucket.find_first_of(":@") != std::string_view::npos) {
    // Not repeated, since it may hold a secret.
    bad_input(
        "an s3:// URL takes only a bucket and a key; give the endpoint in AWS_ENDPOINT_URL, and "
        "credentials in the AWS variables or a profile");
  }
  if (!is_bucket_name(bucket)) {
    bad_input("{}: {} is not the name of a bucket; write s3://BUCKET/KEY", printable(url),
              quote(bucket));
  }
  if (key.size() > kLongestKey || !is_utf8(key)) {
    bad_input("{}: a key is UTF-8, of at most {} bytes", quote(url), kLongestKey);
  }
  return {std::string(bucket), std::string(key)};
}

std::string Address::url() const {
  return fmt::format("{}{}{}{}", kStoreScheme, bucket, key.empty() ? "" : "/", key);
}

}  // namespace schedd::s3
