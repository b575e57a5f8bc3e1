#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "bare/bare.h"
#include "base/error.h"

namespace schedd::bare {

void spawn_many(const std::vector<std::string>& command, std::int64_t count, std::int64_t slots) {
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = const_cast<char*>(command[i].c_str());
  const auto fill_slot = [&] {
    for (std::int64_t done = 0; done < count / slots; ++done) {
      pid_t child = 0;
      int status = posix_spawn(&child, words[0], nullptr, nullptr, words.data(), environ);
      if (status == 0) waitpid(child, &status, 0);
      if (status != 0) fail(ErrorCode::failed, "{} failed", command.front());
    }
  };
  std::vector<std::future<void>> running(slots);
  for (auto& slot : running) slot = std::async(std::launch::async, fill_slot);
  for (auto& slot : running) slot.get();
}

}  // namespace schedd::bare
