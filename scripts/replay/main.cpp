// Replays public traces through the scheduler's core, for scripts/bench. It is not installed.

#include "base/error.h"
#include "flags/command.h"
#include "replay/trace_file.h"
#include "replay/workloads.h"

namespace schedd::replay {
namespace {

using flags::Arguments;
using flags::Command;

constexpr int kMostSeeds = 1000;
constexpr int kMostCpusPerNode = 1'000'000;

std::string file_named_by(const Arguments& arguments, const std::string& flag) {
  const auto path = arguments.value(flag);
  if (!path) bad_input("give --{} FILE", flag);
  return *path;
}

Command packing_command(const std::string& name, const std::string& summary, int usual_seeds,
                        void (*measure)(const GpuTrace&, int, Figures&)) {
  const auto run = [=](const Arguments& arguments) {
    const auto seeds = arguments.count("seeds", 1, kMostSeeds).value_or(usual_seeds);
    const std::string nodes = file_named_by(arguments, "nodes");
    const std::string pods = file_named_by(arguments, "pods");
    Figures figures(name);
    measure(read_gpu_trace(nodes, pods), static_cast<int>(seeds), figures);
    figures.print();
    return 0;
  };
  return {.name = name,
          .summary = summary,
          .flags = {{"nodes", "FILE", "CSV with cpu_milli, memory_mib, gpu and perhaps model"},
                    {"pods", "FILE",
                     "CSV with cpu_milli, memory_mib, num_gpu, gpu_milli and perhaps gpu_spec"},
                    {"seeds", "N", fmt::format("Take the mean of N runs ({})", usual_seeds)}},
          .run = run};
}

Command backfill_command() {
  const auto run = [](const Arguments& arguments) {
    const auto cpus_per_node = arguments.count("cpus-per-node", 1, kMostCpusPerNode);
    Figures figures("backfill");
    measure_backfill(read_job_log(file_named_by(arguments, "swf")), cpus_per_node, figures);
    figures.print();
    return 0;
  };
  return {.name = "backfill",
          .summary = "How long the jobs of a log wait, and under a model of EASY",
          .flags = {{"swf", "FILE", "A log in the Standard Workload Format"},
                    {"cpus-per-node", "N",
                     "Split the machine into nodes, and make each job a gang of one-CPU ranks"}},
          .run = run};
}

}  // namespace
}  // namespace schedd::replay

int main(int argc, char** argv) {
  using namespace schedd::replay;
  const Command program{
      .name = "schedd-replay",
      .summary = "Replay a trace through schedd's core, and print one JSON line a figure",
      .subcommands = {
          packing_command("packing", "How full the GPUs get, and under models of FGD and best fit",
                          10, measure_packing),
          packing_command("packing_variants", "The same against FGD, for other mixes of the pods",
                          3, measure_variants),
          packing_command("packing_churn", "Against best fit, while pods and gangs come and go", 3,
                          measure_churn),
          backfill_command()}};
  return schedd::flags::run_program(program, {}, argc, argv);
}
