// Simulates many agents in one process, for scripts/bench. It is not installed.

#include <cstdio>
#include <deque>

#include "base/size.h"
#include "base/text.h"
#include "base/version.h"
#include "flags/command.h"
#include "fleet/pretender.h"
#include "model/limits.h"
#include "process/self.h"

namespace schedd::fleet {
namespace {

using flags::Arguments;

constexpr std::int64_t kMostCpus = 1024;
constexpr std::int64_t kMemoryOfCpu = 4096 * kMiB;

NodeSpec describe(std::int64_t number, std::int64_t cpus, std::int64_t gpus) {
  const std::string name = fmt::format("simulated-{}", number);
  NodeSpec node{.name = name, .identity = name, .version = std::string(version())};
  node.total.set(kCpu, Amount::whole(cpus));
  node.total.set(kMemory, Amount::whole(cpus * kMemoryOfCpu));
  node.total.set(kGpu, Amount::whole(gpus));
  for (int index = 0; index < gpus; ++index) node.gpus.push_back({index, std::to_string(index)});
  return node;
}

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

int run(const Arguments& arguments) {
  const auto access = arguments.value("access");
  if (!access) bad_input("give --access FILE");
  const std::int64_t agents = arguments.count("agents", 1, limits::kNodes).value_or(1);
  const std::int64_t cpus = arguments.count("cpu", 1, kMostCpus).value_or(1);
  const std::int64_t gpus = arguments.count("gpu", 0, limits::kGpusPerNode).value_or(0);
  process::raise_open_file_limit();

  net::Loop loop;
  loop.on_termination([&] { loop.stop(); });
  Tally tally;
  const auto on_joined = [&] {
    if (tally.connected == agents) say("joined");
  };
  const client::Locator locator(client::Locator(*access, *access).locate());
  std::deque<Pretender> fleet;
  for (std::int64_t number = 0; number < agents; ++number) {
    fleet.emplace_back(loop, locator, describe(number, cpus, gpus), tally, on_joined);
  }
  loop.run();
  say(fmt::format("{} {}", tally.starts, tally.repeated_starts));
  return 0;
}

}  // namespace
}  // namespace schedd::fleet

int main(int argc, char** argv) {
  const schedd::flags::Command program{
      .name = "schedd-fleet",
      .summary =
          "Join simulated agents to a head. Every task that they are given succeeds at once.\n"
          "It prints 'joined' whenever all are connected. On SIGTERM it prints how many tasks\n"
          "they started, and how many of those starts were repeats.",
      .flags = {{"access", "FILE", "The head's agent.json"},
                {"agents", "N", "How many (1)"},
                {"cpu", "N", "The CPUs of each (1)"},
                {"gpu", "N", "The GPUs of each (0)"}},
      .run = schedd::fleet::run};
  return schedd::flags::run_program(program, {}, argc, argv);
}
