#pragma once

#include <deque>
#include <future>

#include "s3/objects.h"

namespace schedd::s3 {

/// Writes an object, which appears whole or not at all. A large one goes in parts, several at a
/// time. Those are aborted if it is destroyed unfinished, or the process is told to stop.
class Upload {
 public:
  explicit Upload(Address address) : address_(std::move(address)) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  void write(std::string_view bytes);
  Object finish();

 private:
  void begin();
  void send_part();
  void await_part();
  std::string complete();

  Address address_;
  /// Empty unless an upload in parts is open.
  std::string id_;
  /// Tells the object that this upload made from any other.
  std::string mark_;
  std::string unsent_;
  std::int64_t size_ = 0;
  /// The ETags of the parts.
  std::vector<std::string> sent_;
  std::deque<std::future<std::string>> sending_;
};

}  // namespace schedd::s3
