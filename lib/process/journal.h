#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/records.h"
#include "process/files.h"
#include "process/procfs.h"

namespace schedd::process {

/// What a keeper says of a rank that has ended.
struct Outcome {
  Ending ending;
  /// If a worker answered: the results, as a JSON object on one line.
  std::optional<std::string> results;
  /// The worker is still there.
  bool warm = false;
};

/// What is on disk about one rank, so that a restarted agent can take it over. The agent writes the
/// first line before the keeper hears of the rank, and the keeper appends the rest at its end:
///
///     start KEEPER_PID KEEPER_BIRTH MASTER_PORT|- MARK
///     answer warm|cold RESULTS                          (if a worker answered)
///     end CAUSE EXIT_CODE|- REASON
struct Journal {
  Identity keeper;
  std::optional<int> master_port;
  /// What its processes can be found by. Empty in a journal from before workers.
  std::string mark;
  std::optional<Outcome> outcome;
};

void begin_journal(const Path& path, const Journal& journal);
/// Returns false if the lines could not be written.
bool end_journal(const Path& path, const Outcome& outcome);
/// A line that is missing, cut short or malformed leaves its fields unset.
Journal read_journal(const Path& path);

/// The journal's last lines, which the keeper also sends to its agent.
std::string format_outcome(const Outcome& outcome);
std::optional<Outcome> parse_outcome(std::string_view lines);

}  // namespace schedd::process
