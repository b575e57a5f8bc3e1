#include "head/background.h"

#include <malloc.h>

namespace schedd::head {

void Background::run(net::Callback work, net::Callback then) {
  queue_.emplace_back(std::move(work), std::move(then));
  if (queue_.size() == 1) start_next();
}

void Background::start_next() {
  thread_ = std::jthread([this, &work = queue_.front().first] {
    work();
    // What is heavy enough to come here leaves much free memory behind.
    malloc_trim(0);
    loop_.post([this] {
      const net::Callback then = std::move(queue_.front().second);
      queue_.pop_front();
      if (!queue_.empty()) start_next();
      then();
    });
  });
}

}  // namespace schedd::head
