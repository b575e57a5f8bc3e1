#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/records.h"
#include "process/files.h"
#include "process/procfs.h"

namespace schedd::process {

/// What a keeper says of a rank that has ended. The cause `preempted` says that the node was at
/// fault, and that the rank was not started.
struct Outcome {
  Ending ending;
  /// If a worker answered: the results, as a JSON object on one line.
  std::optional<std::string> results;
  /// The worker is still there.
  bool warm = false;
  /// It is known to have no logs, which saves looking for them.
  bool is_silent = false;
};

struct LimitChange {
  /// Unset if the limit was lifted.
  std::optional<Duration> time_limit;
};

/// What is on disk about one rank, so that a restarted agent can take it over. The agent writes the
/// first line before the keeper hears of the rank, and the keeper appends the second at its end:
///
///     SUM start KEEPER_PID KEEPER_BIRTH MASTER_PORT|- MARK
///     SUM end CAUSE EXIT_CODE|- warm|cold silent|logged REASON[<tab>RESULTS]
///
/// An agent appends `SUM limit MILLISECONDS|-` whenever the rank's time limit changes, which may be
/// just after the end. Each SUM covers the file's name and the rest of its line, so a line is read
/// as it was written for this rank or not at all.
///
/// Making and deleting a file would be a tenth of a short task's cost. So the ranks that a keeper
/// runs one after another may share one, each by a hard link under its own name.
struct Journal {
  /// Its pid is 0 if the first line is lost.
  Identity keeper;
  std::optional<int> master_port;
  /// What its processes can be found by.
  std::string mark;
  std::optional<Outcome> outcome;
  /// The latest change.
  std::optional<LimitChange> limit_change;
  /// The first line is missing, or some line between it and the ending does not match its sum.
  bool is_damaged = false;
};

/// Shares the file of `earlier`, a rank that has ended, if that is given and can be done. Returns
/// whether it did. Throws NodeFault.
bool begin_journal(const Path& path, const Journal& journal, const Path& earlier = {});
/// These return false if their line could not be written.
bool amend_journal(const Path& path, const LimitChange& change);
bool end_journal(const Descriptor& file, const Path& path, const Outcome& outcome);
/// Makes the file again if it has gone.
bool end_journal(const Path& path, const Outcome& outcome);
/// A line that is missing, cut short or damaged leaves its fields unset.
Journal read_journal(const Path& path);

/// The same without a file, for the journal whose file has this name.
Journal parse_journal(std::string_view name, std::string_view text);
/// Puts the sum before a line, and a line break after it.
std::string journal_line(std::string_view name, std::string_view line);

/// The `end` line without its sum, which the keeper sends to its agent.
std::string format_outcome(const Outcome& outcome);
std::optional<Outcome> parse_outcome(std::string_view line);

}  // namespace schedd::process
