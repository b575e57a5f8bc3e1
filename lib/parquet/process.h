#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "data/pickle.h"
#include "process/files.h"

namespace schedd::parquet {

using Parts = std::vector<std::string>;

/// A Python with pyarrow that runs `_parquet_helper.py`, which says how they talk.
class Process {
 public:
  /// Without such a Python it is bad input, which names `subject` and says what to install.
  explicit Process(std::string_view subject);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { stop(); }

  bool is_running() const { return pid_ != 0; }
  /// Throws what the helper refuses as an Error.
  Parts call(const data::Pickle& request);

 private:
  bool start(const process::Path& python, bool is_isolated);
  bool send(std::string_view pickle) const;
  std::optional<Parts> receive() const;
  /// Returns how it ended.
  std::string stop();

  pid_t pid_ = 0;
  process::Descriptor socket_;
};

}  // namespace schedd::parquet
