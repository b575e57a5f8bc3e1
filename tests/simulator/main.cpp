// schedd-simulator runs the real head and the agents' real logic on a virtual clock, under faults.
// It does so by defining the product's loops, sockets, clocks and random numbers itself, so that
// the linker leaves those of the libraries out. docs/testing.md has more.

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <limits>

#include "base/text.h"
#include "simulation.h"

namespace schedd::sim {
namespace {

constexpr const char* kUsage =
    "Usage: schedd-simulator --seed N      prints what happens under one seed\n"
    "       schedd-simulator --seeds A-B   runs each from A to B, until one fails\n";

/// One seed in this many is run twice more, and must give the same transcript.
constexpr unsigned kReplayInterval = 50;
/// So many seeds must meet all of the following, or the simulator has gone blind to something.
constexpr unsigned kSeedsThatMeetAll = 150;
/// A longer run ends by saying how often it met each thing.
constexpr unsigned kSeedsWithoutTallies = 500;
const std::vector<std::string_view> kToBeMet{"agent killed",
                                             "attempt ended: cancelled",
                                             "attempt ended: node_lost",
                                             "attempt ended: preempted",
                                             "attempt sent ahead",
                                             "attempt succeeded",
                                             "attempt taken back",
                                             "core reloaded and compared",
                                             "driver's job ended",
                                             "gang succeeded",
                                             "head killed after a commit",
                                             "head killed before a commit",
                                             "keeper killed",
                                             "machine rebooted",
                                             "message delayed",
                                             "message lost",
                                             "node partitioned",
                                             "node unfit",
                                             "pipeline succeeded",
                                             "preemption under way",
                                             "pass cut short",
                                             "rank adopted",
                                             "request repeated",
                                             "rollout complete",
                                             "worker reused",
                                             "worker's result recorded"};

/// In memory if there is such a place, where flushing costs nothing.
class StateFolder {
 public:
  StateFolder() {
    const process::Path parent =
        access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path();
    std::string pattern = parent / "schedd-simulator-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) process::fail_on("make a directory in", parent);
    own_ = pattern;
  }
  StateFolder(const StateFolder&) = delete;
  StateFolder& operator=(const StateFolder&) = delete;

  ~StateFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(own_, ignored);
  }

  process::Path path() const { return own_ / "state"; }

 private:
  process::Path own_;
};

/// Prepared beforehand, since a signal's handler may only write it.
std::string last_words;
volatile std::sig_atomic_t is_interrupted = 0;

void on_crash(int signal) {
  process::write_all(STDOUT_FILENO, last_words);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

int show(unsigned seed) {
  std::string transcript;
  Tallies tallies;
  const std::string fault = simulate(seed, StateFolder().path(), &transcript, tallies);
  std::fputs(transcript.c_str(), stdout);
  return fault.empty() ? 0 : 1;
}

std::string check_replay(unsigned seed, const process::Path& folder, const Tallies& unrecorded) {
  std::array<std::string, 2> transcripts;
  for (std::string& transcript : transcripts) {
    Tallies tallies;
    simulate(seed, folder, &transcript, tallies);
    if (tallies != unrecorded) return "it went differently when it was replayed";
  }
  return transcripts[0] == transcripts[1] ? "" : "two replays gave different transcripts";
}

int run_many(unsigned first, unsigned last) {
  for (const int signal : {SIGSEGV, SIGABRT}) std::signal(signal, on_crash);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { is_interrupted = 1; });
  const StateFolder folder;
  Tallies all;
  for (unsigned seed = first; seed <= last; ++seed) {
    if (is_interrupted != 0) return 1;
    last_words = fmt::format("seed {}: the program crashed\n", seed);
    Tallies tallies;
    std::string fault = simulate(seed, folder.path(), nullptr, tallies);
    if (fault.empty() && seed % kReplayInterval == 0)
      fault = check_replay(seed, folder.path(), tallies);
    if (!fault.empty()) {
      fmt::print("seed {0}: {1}\nFor its transcript: schedd-simulator --seed {0}\n", seed, fault);
      return 1;
    }
    for (const auto& [what, times] : tallies) all[what] += times;
  }
  for (const std::string_view what : kToBeMet) {
    if (last - first + 1 < kSeedsThatMeetAll || all.contains(what)) continue;
    fmt::print("No seed from {} to {} met this: {}\n", first, last, what);
    return 1;
  }
  for (const auto& [what, times] : last - first < kSeedsWithoutTallies ? Tallies() : all)
    fmt::print("{:>10}  {}\n", times, what);
  fmt::print("Seeds {} to {} ran clean.\n", first, last);
  return 0;
}

std::optional<unsigned> seed_in(std::string_view text) {
  const std::int64_t seed = to_integer(text).value_or(-1);
  if (seed < 0 || seed > std::numeric_limits<int>::max()) return std::nullopt;
  return static_cast<unsigned>(seed);
}

int run(std::string_view flag, std::string_view value) {
  if (const auto seed = seed_in(value); flag == "--seed" && seed) return show(*seed);
  const auto ends = split_once(value, '-');
  const auto first = ends ? seed_in(ends->first) : std::nullopt;
  const auto last = ends ? seed_in(ends->second) : std::nullopt;
  if (flag == "--seeds" && first && last && *first <= *last) return run_many(*first, *last);
  std::fputs(kUsage, stderr);
  return 2;
}

}  // namespace
}  // namespace schedd::sim

int main(int argc, char** argv) {
  return argc == 3 ? schedd::sim::run(argv[1], argv[2]) : schedd::sim::run("", "");
}
