#include "process/status_line.h"

#include <unistd.h>

#include <algorithm>

#include "process/self.h"

namespace schedd::process {

StatusLine::StatusLine() : visible_(isatty(STDERR_FILENO) == 1 && variable("TERM") != "dumb") {}

/// Wrapping is off meanwhile, so that a long line can still be erased.
void StatusLine::draw(const std::string& text) const {
  if (visible_) write_all(STDERR_FILENO, "\r\x1b[K\x1b[?7l" + text + "\x1b[?7h");
}

std::string progress_bar(std::int64_t done, std::int64_t total) {
  constexpr std::int64_t kWidth = 20;
  const std::string filled(std::min(done, total) * kWidth / std::max<std::int64_t>(total, 1), '#');
  return fmt::format("[{:-<{}}]", filled, kWidth);
}

}  // namespace schedd::process
