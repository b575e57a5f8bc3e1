#pragma once

#include <functional>
#include <optional>

#include "base/spans.h"
#include "s3/requests.h"

// What is done to objects with one request each. These throw a Refusal.
namespace schedd::s3 {

/// One version of an object.
struct Object {
  std::string url;
  std::int64_t size = 0;
  /// Without its quotes.
  std::string etag;

  bool operator==(const Object&) const = default;
};

/// Unset if there is none. Needs only the right to read it.
std::optional<Object> look_at(const Address& address);
/// Those whose keys start with this one, page by page.
void list(const Address& prefix, const std::function<void(Object)>& take);
/// Just these bytes of just this version. If that is gone, the Refusal is a conflict.
std::string get(const Object& object, Span bytes);
Object put(const Address& address, std::string_view bytes);
/// Succeeds if there is none.
void remove(const Address& address);

std::string etag_in(std::string_view quoted);

/// For the uploads in parts that were begun under a prefix and never ended.
struct OpenUpload {
  Address address;
  std::string id;
};
std::vector<OpenUpload> open_uploads(const Address& prefix);
void abort(const OpenUpload& upload);

}  // namespace schedd::s3
