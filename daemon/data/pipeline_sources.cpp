#include "helper/pipeline_sources.h"

#include <algorithm>

#include "base/size.h"
#include "base/text.h"
#include "blocks/dataset_reader.h"
#include "data/cutter.h"
#include "helper/find_files.h"
#include "helper/fingerprints.h"
#include "helper/invocation.h"
#include "helper/parquet_dataset.h"
#include "helper/parquet_survey.h"
#include "helper/text_hints.h"
#include "helper/thread_pool.h"
#include "model/limits.h"
#include "pipeline/records_check.h"
#include "s3/download.h"

namespace schedd::helper {
namespace {

using data::Format;
using data::SourceFile;

constexpr std::int64_t kUsualPartitionBytes = 32 * kMiB;
/// Up to this many, each file is a partition unless the plan gives a size.
constexpr std::size_t kMostFilesApart = 10'000;
/// A task for each of many small objects would spend its time waiting for the store.
constexpr std::size_t kMostObjectsApart = 100;
constexpr std::size_t kMostObjectsJoined = 128;
constexpr std::int64_t kScanBytes = 64 * kKiB;

RecordFormat records_of(Format format) {
  if (format == Format::tar) {
    bad_input(
        "a pipeline cannot read tar archives as records; give 'format: files' to get their paths");
  }
  if (format == Format::lines) return RecordFormat::lines;
  return format == Format::csv ? RecordFormat::csv : RecordFormat::jsonl;
}

void check_count(std::size_t partitions) {
  if (std::cmp_less_equal(partitions, limits::kPartitions)) return;
  bad_input("this makes more than the limit of {} partitions; give a larger partition_size",
            limits::kPartitions);
}

/// The end of the line that has the byte before `offset`.
std::int64_t end_of_line(const SourceFile& file, std::int64_t offset) {
  for (std::int64_t at = offset - 1; at < file.size; at += kScanBytes) {
    std::string bytes;
    data::open_decoder(file, Span{at, std::min(at + kScanBytes, file.size)})
        ->append_to(bytes, kScanBytes);
    const std::size_t end = bytes.find(file.layout.line_end);
    if (end != std::string_view::npos) return at + static_cast<std::int64_t>(end) + 1;
  }
  return file.size;
}

/// Where a line ends can be looked up. Where a record of CSV does takes reading all before it.
Spans cut_file(SourceFile& file, Format format, const data::TextHints& hints, std::int64_t size) {
  data::Cutter cutter(file, format, hints, std::min(size, kMiB));
  Spans parts;
  if (file.coding.is_stream()) return parts;
  if (format != Format::csv) {
    for (std::int64_t at = cutter.top_size(); at < file.size; at = parts.back().end) {
      parts.push_back({at, end_of_line(file, at + size)});
      check_count(parts.size());
    }
    return parts;
  }
  while (const auto piece = cutter.next()) {
    if (!piece->has_records) continue;
    const std::int64_t end = piece->offset + std::ssize(piece->bytes);
    if (parts.empty() || end - parts.back().begin > size) parts.push_back({piece->offset});
    parts.back().end = end;
    check_count(parts.size());
  }
  return parts;
}

/// Those of the first file that has any, which all the others must have too.
Names columns_of_csv(std::vector<SourceFile>& files, const data::TextHints& hints,
                     std::vector<std::string>& warnings) {
  Names columns;
  std::string model;
  bool has_title = false;
  std::size_t anticipated = 0;
  for (SourceFile& file : files) {
    const std::size_t far =
        std::min<std::size_t>(&file - files.data() + kThreadsForStore, files.size());
    for (; file.is_object() && anticipated < far; ++anticipated)
      s3::anticipate(files[anticipated].object());
    const data::Cutter cutter(file, Format::csv, hints, kScanBytes);
    if (!cutter.title().empty() && !std::exchange(has_title, true)) {
      warnings.push_back(
          fmt::format("took {} in {} for a title above the header; if it is not, give skip_lines",
                      quote(cutter.title()), printable(file.path)));
    }
    if (columns.empty()) std::tie(columns, model) = std::pair(cutter.names(), file.path);
    if (cutter.names().empty() || data::match_columns(columns, cutter.names())) continue;
    bad_input(
        "{} has the columns {}, and {} has {}; the files of one 'read' need the same, in any order",
        printable(model), quote(join(columns, ",")), printable(file.path),
        quote(join(cutter.names(), ",")));
  }
  return columns;
}

FilePart whole_of(const SourceFile& file) {
  if (!is_utf8(file.path))
    bad_input("{}: a pipeline needs names that are UTF-8; rename it", printable(file.path));
  return {.path = file.path,
          .size = file.size,
          .modified_ns = file.modified_ns,
          .version = file.version};
}

/// For each file, its parts: one, unless it is larger than a partition.
using Cuts = std::vector<std::vector<FilePart>>;

Cuts cut_text(FoundFiles& found, const data::TextHints& hints, std::int64_t size) {
  std::vector<std::future<Spans>> coming(found.files.size());
  ThreadPool pool(found.files.front().is_object() ? kThreadsForStore : 1);
  for (std::size_t i = 0; i < coming.size(); ++i) {
    if (found.files[i].size <= size || found.format == Format::files) continue;
    coming[i] = pool.submit([&, i] { return cut_file(found.files[i], found.format, hints, size); });
  }
  Cuts cuts(coming.size());
  std::size_t count = 0;
  for (std::size_t i = 0; i < coming.size(); ++i) {
    const Spans spans = coming[i].valid() ? coming[i].get() : Spans();
    check_count(count += spans.size());
    const FilePart whole = whole_of(found.files[i]);
    for (const Span bytes : spans) cuts[i].emplace_back(whole).bytes = bytes;
    if (spans.empty()) cuts[i].push_back(whole);
  }
  return cuts;
}

/// Between row groups. It gives the stage its columns and their types too.
Cuts cut_parquet(std::vector<SourceFile>& files, Stage& stage, std::int64_t size,
                 parquet::Helper& helper, std::vector<std::string>& warnings) {
  const ParquetSurvey survey = survey_parquet(files, helper);
  warnings.insert(warnings.end(), survey.schema.warnings.begin(), survey.schema.warnings.end());
  stage.columns.emplace();
  for (const data::Column& column : survey.schema.columns) {
    stage.columns->push_back(column.name);
    stage.types[column.name] = column.arrow_type;
  }
  Cuts cuts;
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::vector<FilePart>& parts = cuts.emplace_back(1, whole_of(files[i]));
    parts.back().row_groups.emplace();
    std::int64_t start = 0;
    for (std::int64_t group = 0; group < std::ssize(survey.files[i].groups); ++group) {
      const Span bytes = survey.files[i].bytes_of(group);
      if (group > 0 && bytes.end - start > size) {
        parts.emplace_back(whole_of(files[i])).row_groups = Span{group};
        start = bytes.begin;
      }
      parts.back().row_groups->end = group + 1;
    }
  }
  return cuts;
}

std::vector<SourcePartition> partitions_of(const FoundFiles& found, const Reading& reading,
                                           const Cuts& cuts) {
  const std::int64_t size = reading.partition_size.value_or(kUsualPartitionBytes);
  const bool joins_all = reading.partition_size || found.files.size() > kMostFilesApart ||
                         found.format == Format::files;
  const bool joins_some = found.files.front().is_object() && found.files.size() > kMostObjectsApart;
  std::vector<SourcePartition> partitions;
  std::int64_t room = -1;
  for (const std::vector<FilePart>& parts : cuts) {
    for (const FilePart& part : parts) {
      const bool may_join =
          !partitions.empty() && part.size <= room &&
          (joins_all || (joins_some && partitions.back().files.size() < kMostObjectsJoined));
      if (!may_join) {
        partitions.emplace_back();
        room = size;
      }
      room -= part.size;
      partitions.back().files.push_back(part);
      const Span within = part.bytes.value_or(part.row_groups.value_or(Span()));
      fold_into(partitions.back().fingerprint,
                fmt::format("{} {} {} {} {}{}", part.path, part.size, part.modified_ns,
                            within.begin, within.end, part.version));
    }
  }
  check_count(partitions.size());
  return partitions;
}

std::vector<SourcePartition> plan_files(Stage& stage, const process::Path& folder,
                                        parquet::Helper& helper,
                                        std::vector<std::string>& warnings) {
  Reading& reading = stage.reading;
  const data::TextHints hints = hints_of(stage);
  const auto format =
      reading.format.empty() ? std::nullopt : std::optional(data::parse_format(reading.format));
  FoundFiles found = find_files_from(folder, reading.paths, format);
  if (std::ssize(found.files) > limits::kPipelineFiles) {
    bad_input("there are more than the limit of {} files; add them as a dataset, and read that",
              limits::kPipelineFiles);
  }
  if (!found.passed_over.empty()) {
    warnings.push_back(fmt::format("passed over {} of another kind than the rest, such as {}",
                                   count_of(found.passed_over.size(), "file"),
                                   printable(found.passed_over.front())));
  }
  reading.format = name_of(found.format);
  stage.output = records_of(found.format);
  hints_of(stage);
  if (found.format == Format::files) stage.columns = Names{"path", "label"};
  if (found.format == Format::csv) {
    if (Names columns = columns_of_csv(found.files, hints, warnings); !columns.empty())
      stage.columns = std::move(columns);
  }
  const std::int64_t size = reading.partition_size.value_or(kUsualPartitionBytes);
  return partitions_of(found, reading,
                       found.format == Format::parquet
                           ? cut_parquet(found.files, stage, size, helper, warnings)
                           : cut_text(found, hints, size));
}

/// A partition has whole row groups.
Spans cut_parquet_dataset(const data::Index& index, std::int64_t size) {
  Spans parts;
  std::int64_t room = -1;
  for (std::int64_t block = 0; block < index.runs(); ++block) {
    const GroupPlace group = group_at(index, block);
    const std::int64_t bytes = group.bytes.end - group.bytes.begin;
    if (group.rows.begin == group.rows.end) continue;
    if (bytes > room) {
      parts.push_back(group.rows);
      room = size;
    }
    parts.back().end = group.rows.end;
    room -= bytes;
    check_count(parts.size());
  }
  return parts;
}

Spans cut_dataset(const data::Index& index, const DatasetView& dataset, std::int64_t size) {
  if (index.summary().format == Format::parquet) return cut_parquet_dataset(index, size);
  Spans parts;
  if (index.are_single_rows()) {
    const std::int64_t rows = std::max<std::int64_t>(
        size / (dataset.bytes / std::max<std::int64_t>(dataset.rows, 1) + 1), 1);
    check_count(dataset.rows / rows);
    for (std::int64_t at = 0; at < dataset.rows; at += rows)
      parts.push_back({at, std::min(at + rows, dataset.rows)});
    return parts;
  }
  std::int64_t room = -1;
  for (std::int64_t number = 0; number < index.count(); ++number) {
    const data::Slice slice = index.slice(number);
    // A slice that is larger than a partition is shared out by its rows.
    const std::int64_t shares = std::min<std::int64_t>((slice.size + size - 1) / size, slice.rows);
    for (std::int64_t share = 1; share <= shares; ++share) {
      if (shares > 1 || slice.size > room) {
        parts.push_back({parts.empty() ? 0 : parts.back().end});
        room = size;
      }
      parts.back().end = slice.rows_before + slice.rows * share / shares;
      room -= slice.size;
    }
    check_count(parts.size());
  }
  return parts;
}

std::vector<SourcePartition> plan_dataset(Stage& stage, blocks::HeadLink& head) {
  Reading& reading = stage.reading;
  const DatasetView dataset = fetch_dataset(head, reading.dataset);
  const blocks::DatasetReader reader(head, key_of(dataset));
  reading.format = dataset.format;
  reading.dataset_id = dataset.id;
  reading.index_bytes = dataset.index_bytes;
  stage.output = records_of(reader.index().summary().format);
  for (const ColumnView& column : dataset.columns)
    (stage.columns ? *stage.columns : stage.columns.emplace()).push_back(column.name);
  for (const data::Column& column : reader.index().summary().columns) {
    if (!column.arrow_type.empty()) stage.types[column.name] = column.arrow_type;
  }
  std::vector<SourcePartition> partitions;
  for (const Span rows : cut_dataset(reader.index(), dataset,
                                     reading.partition_size.value_or(kUsualPartitionBytes))) {
    fold_into(partitions.emplace_back(SourcePartition{.rows = rows}).fingerprint,
              fmt::format("{} {} {}", dataset.fingerprint, rows.begin, rows.end));
  }
  return partitions;
}

}  // namespace

data::TextHints hints_of(const Stage& stage) {
  wire::Document document;
  for (const auto& [key, value] : stage.reading.hints) document.set(key, value, key);
  const wire::Keys keys(document.root(), kTextHintKeys);
  if (stage.output && !stage.reading.format.empty())
    check_hints_apply(keys, data::parse_format(stage.reading.format));
  return hints_from(keys);
}

std::string with_keys_for_flags(std::string message) {
  for (const std::string& key : kTextHintKeys) {
    const std::string flag = " --" + replace_all(key, "_", "-");
    message = replace_all(std::move(message), flag, fmt::format(" {}", key));
  }
  message = replace_all(std::move(message), "--format lines, jsonl, csv, parquet, tar or files",
                        "a 'format' of lines, jsonl, csv, parquet or files");
  return replace_all(std::move(message), " --format", " 'format'");
}

std::vector<SourcePartition> plan_reading(Stage& stage, const process::Path& folder,
                                          blocks::HeadLink& head, parquet::Helper& helper,
                                          std::vector<std::string>& warnings) {
  try {
    return stage.reading.dataset.empty() ? plan_files(stage, folder, helper, warnings)
                                         : plan_dataset(stage, head);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", stage.place, with_keys_for_flags(error.what()));
  }
}

void guess_reading(Stage& stage) {
  const Reading& reading = stage.reading;
  auto format = reading.paths.empty() ? std::nullopt : data::format_of_file(reading.paths.front());
  try {
    if (!reading.format.empty()) format = data::parse_format(reading.format);
    stage.output = records_of(format.value_or(Format::jsonl));
  } catch (const Error& error) {
    pipeline::refuse(stage, error.what());
  }
}

}  // namespace schedd::helper
