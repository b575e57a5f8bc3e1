#include "process/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/text.h"
#include "process/faults.h"

namespace schedd::process {
namespace {

std::string format_optional(std::optional<int> number) {
  return number ? std::to_string(*number) : "-";
}

std::optional<int> parse_optional(std::string_view word) {
  const auto number = to_integer(word);
  if (!number || !std::in_range<int>(*number)) return std::nullopt;
  return static_cast<int>(*number);
}

/// Takes it and the space after it off `line`.
std::string_view take_word(std::string_view& line) {
  const auto parts = split_once(line, ' ');
  if (!parts) return std::exchange(line, {});
  line = parts->second;
  return parts->first;
}

std::string_view name_in(const Path& path) {
  return std::string_view(path.native()).substr(path.native().rfind('/') + 1);
}

/// FNV-1a, which a change to any one byte is certain to alter.
std::string sum_of(std::string_view name, std::string_view line) {
  constexpr std::uint64_t kBasis = 0xcbf29ce484222325;
  constexpr std::uint64_t kPrime = 0x100000001b3;
  std::uint64_t sum = kBasis;
  for (const std::string_view text : {name, line}) {
    for (const char byte : text) sum = (sum ^ static_cast<unsigned char>(byte)) * kPrime;
  }
  return fmt::format("{:016x}", sum);
}

std::string end_line(const Outcome& outcome) {
  const Ending& ending = outcome.ending;
  std::string line = fmt::format("end {} {} {} {} {}", name_of(ending.cause),
                                 format_optional(ending.exit_code), outcome.warm ? "warm" : "cold",
                                 outcome.is_silent ? "silent" : "logged", printable(ending.reason));
  if (outcome.results) line.append("\t").append(*outcome.results);
  return line;
}

std::optional<Outcome> parse_end(std::string_view fields) {
  const auto cause = cause_named(take_word(fields));
  if (!cause) return std::nullopt;
  Outcome outcome{{*cause, parse_optional(take_word(fields))}};
  outcome.warm = take_word(fields) == "warm";
  outcome.is_silent = take_word(fields) == "silent";
  const auto parts = split_once(fields, '\t');
  outcome.ending.reason = parts ? parts->first : fields;
  if (parts) outcome.results = parts->second;
  return outcome;
}

void read_line(std::string_view line, Journal& journal) {
  const std::string_view kind = take_word(line);
  if (kind == "start") {
    journal.keeper.pid = std::max(parse_optional(take_word(line)).value_or(0), 0);
    journal.keeper.birth = take_word(line);
    journal.master_port = parse_optional(take_word(line));
    journal.mark = line;
  } else if (kind == "end") {
    journal.outcome = parse_end(line);
  } else if (kind == "limit" && line == "-") {
    journal.limit_change.emplace();
  } else if (const auto milliseconds = to_integer(line); kind == "limit" && milliseconds) {
    journal.limit_change = {Duration(*milliseconds)};
  }
}

/// After a line break of its own, so that a line that was cut short does not take this one with it.
bool append(const Descriptor& file, const Path& path, std::string_view line) {
  return file && write_all(file.get(), "\n" + journal_line(name_in(path), line));
}

}  // namespace

std::string format_outcome(const Outcome& outcome) {
  return end_line(outcome) + '\n';
}

std::optional<Outcome> parse_outcome(std::string_view line) {
  if (!line.ends_with('\n')) return std::nullopt;
  line.remove_suffix(1);
  return take_word(line) == "end" ? parse_end(line) : std::nullopt;
}

std::string journal_line(std::string_view name, std::string_view line) {
  return fmt::format("{} {}\n", sum_of(name, line), line);
}

bool begin_journal(const Path& path, const Journal& journal, const Path& earlier) {
  const std::string line =
      fmt::format("start {} {} {} {}", journal.keeper.pid, journal.keeper.birth,
                  format_optional(journal.master_port), journal.mark);
  if (!earlier.empty() && link(earlier.c_str(), path.c_str()) == 0) {
    if (!append(open_file(path, O_WRONLY | O_APPEND), path, line)) blame_node("write", path);
    return true;
  }
  // One that is there already may be shared, and so must not be cut short.
  Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  if (!file && errno == EEXIST && unlink(path.c_str()) == 0) {
    file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  }
  if (!file || !write_all(file.get(), journal_line(name_in(path), line))) blame_node("write", path);
  return false;
}

bool amend_journal(const Path& path, const LimitChange& change) {
  const auto& limit = change.time_limit;
  return append(open_file(path, O_WRONLY | O_APPEND), path,
                limit ? fmt::format("limit {}", limit->count()) : "limit -");
}

bool end_journal(const Descriptor& file, const Path& path, const Outcome& outcome) {
  return append(file, path, end_line(outcome));
}

bool end_journal(const Path& path, const Outcome& outcome) {
  return end_journal(open_file(path, O_WRONLY | O_APPEND | O_CREAT), path, outcome);
}

Journal parse_journal(std::string_view name, std::string_view text) {
  Journal journal;
  for (std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const std::string_view sum = take_word(line);
    if (sum == sum_of(name, line)) {
      read_line(line, journal);
    } else if (journal.keeper.pid != 0 && !journal.outcome) {
      journal.is_damaged = true;
    }
  }
  if (journal.keeper.pid == 0) journal.is_damaged = true;
  return journal;
}

Journal read_journal(const Path& path) {
  return parse_journal(name_in(path), read_file(path).value_or(""));
}

}  // namespace schedd::process
