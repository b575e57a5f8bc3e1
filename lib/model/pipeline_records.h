#pragma once

#include "model/records.h"

// The durable state of pipelines. Member names are the stored format.
namespace schedd {

/// The part of a pipeline that never changes.
struct PipelineSubmission {
  PipelineId id;
  PipelineSpec spec;
  std::string user;
  std::string request_key;
  /// See Work::run.
  std::string run;
  Instant submitted_at;
  /// See JobSpec.
  std::string unix_user;

  bool operator==(const PipelineSubmission&) const = default;
};

/// What a segment is doing or, if it runs nothing, waiting for.
enum class Activity { working, input, resources, next_segment, done };

struct SegmentProgress {
  JobId job;
  std::optional<std::int64_t> partitions;
  std::int64_t done = 0;
  std::int64_t skipped = 0;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  std::int64_t bad_records = 0;
  std::int64_t retried = 0;
  std::int64_t recomputed = 0;
  std::int64_t busy_us = 0;
  std::int64_t transfer_us = 0;
  std::int64_t read_bytes = 0;
  std::int64_t skipped_bytes = 0;
  std::int64_t most_running = 0;
  /// The first few that it has run on.
  std::vector<std::string> nodes;
  Activity activity = Activity::input;
  Instant since;
  /// Before `since`, by the name of the activity.
  std::map<std::string, Duration> waited;

  bool operator==(const SegmentProgress&) const = default;
};

struct PipelineFailure {
  /// Numbers from 1, as users see them. The stage is unset if none in particular is to blame.
  int segment = 0;
  std::optional<int> stage;
  std::int64_t partition = 0;
  /// The files or rows that the partition came from.
  std::string input;
  std::string stderr_end;
  int attempts = 0;

  bool operator==(const PipelineFailure&) const = default;
};

struct Pipeline {
  PipelineId id;
  RunState state = RunState::running;
  /// Set once it is known how it ends, which it does when its tasks have stopped.
  std::optional<RunState> verdict;
  std::string reason;
  std::optional<PipelineFailure> failure;
  /// For each segment but the closing ones.
  std::vector<SegmentProgress> progress;
  std::vector<std::string> bad_examples;
  /// Rows of a growing dataset have been given out, and must not change.
  bool has_readers = false;
  std::optional<Instant> ended_at;

  bool operator==(const Pipeline&) const = default;
};

struct PartitionId {
  PipelineId pipeline;
  PartitionKey key;

  auto operator<=>(const PartitionId&) const = default;
};

/// A partition that has had a task, in this run or an earlier one.
struct Partition {
  PartitionId id;
  /// Of the segment and the input that `product` or `task` is for.
  std::int64_t fingerprint = 0;
  std::optional<Product> product;
  /// Where its block is; empty if that is lost or no longer needed.
  std::string node;
  /// The index, in its segment's job, of the task that is to compute it.
  std::optional<std::int64_t> task;
  /// The product is an earlier run's.
  bool is_skipped = false;
  int failures = 0;
  int losses = 0;

  bool operator==(const Partition&) const = default;
};

}  // namespace schedd
