#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "cli/job_calls.h"
#include "cli/log_reader.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/submit.h"

namespace schedd::cli {
namespace {

constexpr int kSignalExit = 128;

/// Cancels the job on Ctrl-C or SIGTERM, from a thread of its own, while the main one goes on
/// printing the job's last words. A second signal leaves at once. A hang-up cancels nothing.
class Interrupts {
 public:
  explicit Interrupts(client::Locator locator) : shared_(std::make_shared<Shared>()) {
    const sigset_t signals = watched();
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::thread(watch, shared_, std::move(locator)).detach();
  }

  void set_job(JobId job) { shared_->job.set_value(job); }
  /// The signal that arrived, or 0.
  int signal() const { return shared_->signal; }

 private:
  struct Shared {
    std::promise<JobId> job;
    std::future<JobId> submitted = job.get_future();
    std::atomic<int> signal = 0;
  };

  static sigset_t watched() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
  }

  static void watch(const std::shared_ptr<Shared>& shared, const client::Locator& locator) {
    const sigset_t signals = watched();
    int signal = 0;
    sigwait(&signals, &signal);
    shared->signal = signal;
    // From here this thread takes the signals in the default way, which ends the process.
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    if (shared->submitted.wait_for(std::chrono::seconds(2)) != std::future_status::ready) {
      note(
          "interrupted before the head answered; see 'schedctl job list' for whether it took the "
          "job");
      _exit(kSignalExit + signal);
    }
    const JobId job = shared->submitted.get();
    note(fmt::format("cancelling job {}; interrupt again to leave without waiting", job.value));
    try {
      client::Client(locator).call({"POST", job_path(job) + "/cancel"});
    } catch (const Error& error) {
      note(fmt::format("job {} was not cancelled: {}", job.value, error.what()));
      _exit(exit_code_of(error.code()));
    }
    while (true) pause();
  }

  std::shared_ptr<Shared> shared_;
};

int run(const Arguments& arguments) {
  const JobSpec spec = job_from(arguments);
  const client::Locator locator = locator_of(arguments);
  client::Client client(locator);
  Interrupts interrupts(locator);
  JobView job = submit(client, spec);
  interrupts.set_job(job.id);
  if (job.state == "pending" && job.warnings.empty()) {
    note(fmt::format("job {} is pending: {}", job.id.value, job.reason.value_or("")));
  }

  // A reader that has had enough must not end this in silence, with the job still running.
  std::signal(SIGPIPE, SIG_IGN);
  client.keep_trying(note);
  LogPrinter printer(arguments, {.tasks = job.tasks > 1, .ranks = job.ranks > 1},
                     arguments.has("json") ? STDERR_FILENO : STDOUT_FILENO, STDERR_FILENO);
  const auto follow = [&](std::int64_t task) {
    follow_attempts(client, job, {.task = task, .follow = true},
                    std::bind_front(&LogPrinter::take, &printer, task));
  };
  if (job.tasks == 1) {
    follow(spec.tasks.index_at(0));
  } else {
    for_each_task_with_logs(client, job.id, true,
                            [&](const TaskView& task) { follow(task.index); });
  }
  job = wait_for(client, client.fetch<JobView>({.target = job_path(job.id)}));
  print_json(arguments, job);

  if (job.state != "succeeded" || job.reason) note(verdict_on(job));
  if (job.state == "succeeded") return 0;
  if (interrupts.signal() != 0) return kSignalExit + interrupts.signal();
  return job.exit_code.value_or(0) != 0 ? *job.exit_code : 1;
}

}  // namespace

Command run_command() {
  std::vector<flags::Flag> flags = job_flags();
  flags.push_back(label_flag());
  return {.name = "run",
          .summary = "Run a job, show its output and exit with its code; Ctrl-C cancels it",
          .flags = flags,
          .takes_command = true,
          .examples = {"schedctl run -- echo hello",
                       "schedctl run --ranks 8 --gpu 1 -- python train.py",
                       "schedctl run --ranks 2 --ranks-per-node 1 --gpu 8 -- torchrun train.py",
                       "schedctl run --group mine --gpu 0.5 -- python evaluate.py"},
          .run = run};
}

}  // namespace schedd::cli
