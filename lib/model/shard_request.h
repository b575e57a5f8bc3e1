#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace schedd {

struct ShardRequest {
  /// A dataset's name, or its alias in the caller's job.
  std::string dataset;
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> world_size;
  /// The caller's RANK and WORLD_SIZE, from which the two above follow if they are unset.
  std::int64_t process_rank = 0;
  std::int64_t process_world_size = 1;
  std::optional<std::string> mode;
  bool shuffle = false;
  std::int64_t seed = 0;
  std::int64_t epoch = 0;
};

}  // namespace schedd
