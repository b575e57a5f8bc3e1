#pragma once

#include <functional>
#include <map>

#include "cli/commands.h"
#include "model/log_frames.h"

namespace schedd::cli {

using FrameSink = std::function<void(const LogFrame&)>;

/// Streams the logs of one attempt into `sink`, going on from the same byte if the head restarts.
void read_logs(client::Client& client, JobId job, OutputRequest request, const FrameSink& sink);

/// Follows the request's attempt, or the first, and every later one, until the task ends.
void follow_attempts(client::Client& client, const JobView& job, OutputRequest request,
                     const FrameSink& sink);

/// Visits, in order, the job's tasks that have started or, with `follow`, that may yet.
void for_each_task_with_logs(client::Client& client, JobId job, bool follow,
                             const std::function<void(const TaskView&)>& visit);

flags::Flag label_flag();

/// Prints frames as they come.
class LogPrinter {
 public:
  /// Which of these there are several of, whose lines must be kept apart.
  struct Several {
    bool tasks = false;
    bool ranks = false;
  };

  /// `out` and `err` are the descriptors for the ranks' two streams. The bytes of one rank of one
  /// task pass exactly as they are, unless `--label` is given.
  LogPrinter(const Arguments& arguments, Several several, int out, int err);

  void take(std::int64_t task, const LogFrame& frame);
  /// Whether every log could be read to its end.
  bool complete() const { return problem_.empty(); }

 private:
  void write(const LogFrame& frame, std::string_view bytes) const;
  void write_lines(std::int64_t task, const LogFrame& frame);
  std::string label_of(std::int64_t task, int rank) const;

  Several several_;
  int out_;
  int err_;
  bool label_;
  bool whole_lines_;
  std::map<std::pair<int, LogStream>, std::string> unfinished_lines_;
  std::string problem_;
};

}  // namespace schedd::cli
