#pragma once

#include <functional>
#include <memory>

#include "base/size.h"
#include "head/turns.h"
#include "net/server.h"

namespace schedd::head {

/// What the head keeps for a request, beside its text.
inline constexpr std::size_t kBytesBesideRequest = 2 * kKiB;

/// Keeps one token from taking the head for itself. It bounds the memory of that token's requests
/// that have no answer yet and of its answers that have not been read, and makes it take turns.
class OpenRequests {
 public:
  using Handler = std::function<void(const std::shared_ptr<net::Exchange>&)>;

  OpenRequests(net::Loop& loop, Handler handle);

  /// Refuses the request, or has it handled now or in its turn. It counts for as long as any copy
  /// of the handler's pointer lives.
  void admit(const std::shared_ptr<net::Exchange>& exchange);

 private:
  struct Book;
  class Charge;
  class Counted;

  Handler handle_;
  std::shared_ptr<Book> requests_;
  std::shared_ptr<Book> answers_;
  Turns turns_;
};

}  // namespace schedd::head
