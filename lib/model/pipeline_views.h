#pragma once

#include "model/pipeline_records.h"

// What the API takes and answers about pipelines. Member names are the public JSON fields.
namespace schedd {

/// `schedd-data` makes one from a plan, since that takes looking at the files.
struct PipelineRequest {
  PipelineSpec spec;
  /// The body of a job's request, whose environment, directory, upload and limits the tasks get.
  std::string job;
  /// Skips nothing.
  bool fresh = false;
  /// For each segment, the parts that are in its folder now.
  std::vector<std::vector<PartFile>> parts;
};

struct StageView {
  std::string kind;
  int number = 0;
  std::string text;
  /// The numbers of the stages that it was moved above.
  std::vector<int> moved_above;
  /// What the optimiser did with it, in words.
  std::optional<std::string> note;
};

struct PlannedSegmentView {
  /// From 1.
  int number = 0;
  Resources resources;
  std::vector<int> inputs;
  std::vector<StageView> stages;
  /// Unset until it is known.
  std::optional<std::int64_t> partitions;
};

struct PlanView {
  std::string name;
  std::vector<PlannedSegmentView> segments;
  std::vector<std::string> outputs;
  std::vector<std::string> warnings;
};

struct SegmentView : PlannedSegmentView {
  JobId job;
  /// Partitions; the skipped ones are among those that are done.
  std::int64_t done = 0;
  std::int64_t skipped = 0;
  std::int64_t running = 0;
  std::int64_t retried = 0;
  std::int64_t recomputed = 0;
  /// Of its output.
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  /// Of the columns and row groups of the Parquet files that its tasks have been through.
  std::int64_t read_bytes = 0;
  std::int64_t skipped_bytes = 0;
  /// These two are summed over its tasks.
  double busy_s = 0;
  double transfer_s = 0;
  /// The time in which it was unfinished and ran nothing, and its parts by what it waited for.
  double waiting_s = 0;
  std::map<std::string, double> waited_s;
  std::int64_t most_running = 0;
  std::vector<std::string> nodes;
  std::optional<std::string> reason;
};

struct PipelineView {
  PipelineId id;
  std::string name;
  std::string user;
  std::string state;
  std::optional<std::string> reason;
  std::optional<PipelineFailure> failure;
  std::vector<SegmentView> segments;
  /// A segment's number.
  std::optional<int> bottleneck;
  std::int64_t bad_records = 0;
  std::vector<std::string> bad_examples;
  std::vector<std::string> outputs;
  Instant submitted_at;
  std::optional<Instant> ended_at;
  std::vector<std::string> warnings;
};

/// One task's stderr, for `--json`.
struct PipelineLogView {
  int segment = 0;
  /// Unset for the task that closes an output.
  std::optional<std::int64_t> partition;
  std::string text;
};

/// What a pipeline's tasks need of it: its spec without the sources.
struct Recipe {
  PipelineSpec spec;
  Instant submitted_at;
};

}  // namespace schedd
