#include <unistd.h>

#include <limits>

#include "cli/job_calls.h"
#include "cli/log_reader.h"
#include "cli/options.h"
#include "cli/output.h"
#include "model/limits.h"

namespace schedd::cli {
namespace {

/// Logs are printed rank after rank, at a request each, for gangs up to this size.
constexpr int kMostRanksInTurn = 64;

void read_task_logs(client::Client& client, const JobView& job, const TaskView& task,
                    OutputRequest request, const FrameSink& sink) {
  const bool any_attempt = !request.attempt;
  request.task = task.index;
  // Pinned here, so that a stream that is taken up again stays with the same attempt.
  if (any_attempt && task.attempt > 0) request.attempt = task.attempt;
  if (request.follow && any_attempt && !task.ended_at) {
    follow_attempts(client, job, request, sink);
  } else if (!request.rank && !request.follow && job.ranks <= kMostRanksInTurn) {
    for (request.rank = 0; request.rank < job.ranks; ++*request.rank) {
      read_logs(client, job.id, request, sink);
    }
  } else {
    read_logs(client, job.id, request, sink);
  }
}

int logs(const Arguments& arguments) {
  const std::string path = job_paths(arguments).front();
  const OutputRequest request{
      .task = index_flag(arguments, "task"),
      .attempt = integer_flag(arguments, "attempt", 1, std::numeric_limits<int>::max()),
      .rank = integer_flag(arguments, "rank", 0, limits::kBundles - 1),
      .out = !arguments.has("stderr"),
      .err = arguments.has("stderr"),
      .follow = arguments.has("follow")};
  client::Client client(locator_of(arguments));
  const auto job = client.fetch<JobView>({.target = path});
  if (request.rank >= job.ranks) {
    fail(ErrorCode::not_found, "job {} has just {}, counted from 0", job.id.value,
         count_of(job.ranks, "rank"));
  }
  if (request.follow) client.keep_trying(note);

  const bool all_of_many = job.tasks > 1 && !request.task;
  LogPrinter printer(arguments, {.tasks = all_of_many, .ranks = job.ranks > 1 && !request.rank},
                     STDOUT_FILENO, STDOUT_FILENO);
  std::map<std::pair<std::int64_t, int>, std::string> texts;
  bool any_has_run = false;
  bool any_has_failed = false;
  bool any_bytes = false;
  const auto read = [&](const TaskView& task) {
    any_has_run = any_has_run || task.attempt > 0;
    any_has_failed = any_has_failed || task.state == "failed";
    if (all_of_many && !request.follow && task.attempt < request.attempt.value_or(1)) return;
    read_task_logs(client, job, task, request, [&](const LogFrame& frame) {
      any_bytes = any_bytes || !frame.bytes.empty();
      if (!arguments.has("json")) return printer.take(task.index, frame);
      if (frame.kind == LogFrame::Kind::error) fail(ErrorCode::unavailable, "{}", frame.bytes);
      texts[{task.index, frame.rank}] += frame.bytes;
    });
  };
  if (all_of_many) {
    for_each_task_with_logs(client, job.id, request.follow, read);
  } else {
    read(request.task ? fetch_task(client, job.id, *request.task) : first_task_of(client, job.id));
  }

  std::vector<LogView> views;
  views.reserve(texts.size());
  for (auto& [log, text] : texts) {
    views.push_back({log.first, log.second, request.err ? "stderr" : "stdout", std::move(text)});
  }
  if (print_json(arguments, views)) return 0;
  if (any_has_failed && !any_bytes && request.out)
    note("nothing was written to stdout; errors are shown by --stderr");
  if (!any_has_run && !request.follow) {
    note(request.task && job.tasks > 1 ? fmt::format("task {} has not run", *request.task)
                                       : fmt::format("job {} has not run", job.id.value));
  }
  return printer.complete() ? 0 : 1;
}

}  // namespace

Command job_logs_command() {
  return {.name = "logs",
          .summary = "Print what a job wrote",
          .operands = one_job(),
          .flags = {{"task", "I", "Just the task with this index (all, one after another)"},
                    {"rank", "R", "Just this rank, byte for byte (all)"},
                    {"attempt", "N", "Which attempt, from 1 (the latest)"},
                    {"stderr", "", "Its standard error rather than its standard output"},
                    {"follow", "", "Go on printing until the job ends", false, 'f'},
                    label_flag()},
          .examples = {"schedctl job logs last --follow", "schedctl job logs 12 --rank 3 --stderr",
                       "schedctl job logs 12 --task 7"},
          .run = logs};
}

}  // namespace schedd::cli
