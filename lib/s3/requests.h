#pragma once

#include "base/error.h"
#include "s3/address.h"
#include "s3/transport.h"

// Requests to the store of this process's environment, tried again for as long as that may help.
namespace schedd::s3 {

struct Request {
  std::string method = "GET";
  Address address;
  /// In a map, since they must be signed in order and libcurl 7.88 does not sort them.
  std::map<std::string, std::string> query;
  std::vector<std::string> headers;
  std::string_view body;
  /// How many bytes of an object are expected, if any.
  std::size_t content_bytes = 0;
  /// For messages: `cannot VERB SUBJECT`. The subject is the address unless it is set.
  std::string verb = "read";
  std::string subject;
};

/// The store did not do it. The message names the object and the cause.
struct Refusal : Error {
  Refusal(ErrorCode code, const std::string& message, long status = 0, std::string name = "")
      : Error(code, message), status(status), name(std::move(name)) {}

  long status;
  /// The store's, such as `NoSuchKey`.
  std::string name;
};

/// Returns an answer of success, or throws a Refusal.
Answer send(const Request& request);

/// Counts its lifetime as time that this thread has waited for the store. `send` has one.
class Waiting {
 public:
  Waiting() = default;
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting();

  /// Since this thread last asked.
  static std::chrono::microseconds take_total();

 private:
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

/// Where a request goes. Each byte of the key is escaped once, as the signature needs.
std::string url_of(const Request& request, const Settings& settings, const std::string& region);

}  // namespace schedd::s3
