#pragma once

#include <cstddef>
#include <cstdint>

/// The bounds on what users and agents may send. docs/reference/limits.md lists them.
namespace schedd::limits {

inline constexpr std::size_t kNameLength = 128;
inline constexpr std::size_t kTextLength = 256;
inline constexpr std::size_t kPathLength = 4096;
/// Linux refuses to start a program with a longer argument or variable.
inline constexpr std::size_t kWordBytes = 128 * 1024 - 1;
inline constexpr std::size_t kDocumentBytes = std::size_t{1024} * 1024;
inline constexpr std::size_t kDocumentDepth = 32;

inline constexpr std::int64_t kAmount = std::int64_t{1} << 50;
inline constexpr std::size_t kResourceKinds = 64;
inline constexpr std::size_t kLabels = 64;
inline constexpr std::size_t kSelectors = 32;
inline constexpr std::size_t kSelectorValues = 1024;
inline constexpr int kBundles = 4096;
inline constexpr int kGpusPerNode = 1024;

inline constexpr int kRetries = 1000;
inline constexpr int kLostAttempts = 5;
inline constexpr std::size_t kDependencies = 1000;

/// Priorities go from minus this to this.
inline constexpr int kPriority = 1000;
inline constexpr double kLeastWeight = 0.001;
inline constexpr double kMostWeight = 1000;
inline constexpr int kUsageDays = 366;

inline constexpr std::int64_t kTasksInJob = 10'000'000;
inline constexpr std::int64_t kTaskIndex = 1'000'000'000'000'000;
inline constexpr std::size_t kRanges = 1000;
inline constexpr std::size_t kParameters = 256;
inline constexpr std::int64_t kParameterRows = 1'000'000;
inline constexpr std::size_t kParameterFileBytes = std::size_t{16} * 1024 * 1024;
/// A request with such a file in it, as JSON.
inline constexpr std::size_t kJobRequestBytes = 2 * kParameterFileBytes;
/// Of one parameter's or result's value. The messages that carry it add levels of their own.
inline constexpr std::size_t kValueDepth = 16;
/// The gaps that acting on single tasks may leave among those of a job that have not started.
inline constexpr std::size_t kUnstartedSpans = 10'000;
inline constexpr int kTasksInRetry = 100'000;

inline constexpr std::size_t kReportBytes = std::size_t{8} * 1024;
inline constexpr std::int64_t kReportsKept = 10'000;
inline constexpr std::size_t kResultBytes = std::size_t{64} * 1024;
inline constexpr std::size_t kResultKeys = 1000;
inline constexpr std::size_t kWorkerLineBytes = std::size_t{1024} * 1024;

inline constexpr std::size_t kDatasets = 10'000;
inline constexpr std::size_t kDatasetsInJob = 64;
inline constexpr std::int64_t kDatasetFiles = 10'000'000;
inline constexpr std::int64_t kIndexBytes = std::int64_t{2} << 30;
inline constexpr std::int64_t kRecordBytes = std::int64_t{64} << 20;
inline constexpr std::int64_t kBlockBytes = std::int64_t{1} << 30;
inline constexpr std::int64_t kColumns = 4096;
inline constexpr std::int64_t kParquetFooterBytes = std::int64_t{256} << 20;
inline constexpr std::int64_t kPathsShown = 16;
inline constexpr int kCopies = 16;
inline constexpr std::int64_t kUsualCacheBytes = std::int64_t{10} << 30;
inline constexpr std::int64_t kSnapshotBytes = std::int64_t{1} << 30;
inline constexpr std::int64_t kSnapshotFiles = 100'000;
inline constexpr std::int64_t kWorldSize = 10'000'000;
inline constexpr std::int64_t kBatchRows = 1'000'000'000;
inline constexpr std::size_t kResumes = 1000;
/// Each is one job, dataset and rank in /metrics.
inline constexpr std::size_t kStallSeries = 5000;

inline constexpr std::size_t kStagesInPlan = 100;
/// With those that close a write, and the copies of stages that the optimiser makes.
inline constexpr std::size_t kSegments = 400;
inline constexpr std::size_t kStageInputs = 32;
inline constexpr std::size_t kFilterOperands = 100'000;
inline constexpr std::int64_t kPipelineFiles = 100'000;
/// In one segment. Five digits keep the parts in order.
inline constexpr std::int64_t kPartitions = 100'000;
inline constexpr std::int64_t kWorkerBatchRows = 1'000'000;
inline constexpr std::int64_t kWorkerReplyBytes = std::int64_t{1} << 30;
inline constexpr std::size_t kAggregateGroups = 10'000'000;
inline constexpr std::size_t kBadExamples = 10;
/// How often one partition's block may be lost.
inline constexpr int kLostBlocks = 20;
inline constexpr std::size_t kLivePipelines = 1000;
inline constexpr std::size_t kSegmentSeries = 5000;

inline constexpr std::size_t kServices = 1000;
inline constexpr std::int64_t kReplicas = 1000;
inline constexpr std::int64_t kRequestsInBatch = 100'000;
inline constexpr std::int64_t kConcurrentBatches = 1000;
inline constexpr std::int64_t kQueuedRequests = 1'000'000;
inline constexpr std::size_t kPredictBytes = std::size_t{16} << 20;
inline constexpr std::size_t kPredictDepth = 64;
/// Python refuses to read a much longer integer, which would end the worker.
inline constexpr std::size_t kNumberLength = 1000;
inline constexpr std::size_t kWorkerLineDepth = 128;
/// A batch leaves at this size, however few requests it has.
inline constexpr std::size_t kBatchBytes = std::size_t{64} << 20;
inline constexpr std::size_t kAnswerBytes = std::size_t{256} << 20;
/// Of one service's requests that are queued or in flight, and of all those that are arriving.
inline constexpr std::size_t kOpenRequestBytes = std::size_t{256} << 20;

inline constexpr std::size_t kNodes = 100'000;
inline constexpr std::size_t kLiveGroups = 1'000'000;
inline constexpr std::size_t kLiveJobs = 1'000'000;
inline constexpr std::size_t kSharedPools = 10'000;

}  // namespace schedd::limits
