#include "base/size.h"
#include "cli/data_helper.h"
#include "cli/options.h"
#include "cli/output.h"
#include "model/names.h"
#include "model/store_names.h"

namespace schedd::cli {
namespace {

constexpr std::size_t kColumnsShown = 20;

std::string dataset_path(const Arguments& arguments) {
  check_name(arguments.operands.front());
  return "/v1/datasets/" + arguments.operands.front();
}

bool is_read_from_store(const DatasetView& dataset) {
  return !dataset.uploaded && std::ranges::any_of(dataset.paths, is_in_store);
}

std::string kept_as(const DatasetView& dataset) {
  if (!dataset.complete) return dataset.warnings.empty() ? "being written" : "incomplete";
  if (is_read_from_store(dataset)) return "in S3";
  return dataset.uploaded ? "uploaded" : "in place";
}

int list(const Arguments& arguments) {
  const auto datasets =
      client::Client(locator_of(arguments)).fetch_all<DatasetView>("/v1/datasets");
  if (print_json(arguments, datasets)) return 0;
  std::vector<Row> rows;
  rows.reserve(datasets.size());
  for (const DatasetView& dataset : datasets) {
    rows.push_back(
        {dataset.name, dataset.format, std::to_string(dataset.rows), format_size(dataset.bytes),
         std::to_string(dataset.blocks), kept_as(dataset),
         dataset.nodes.empty() && !is_read_from_store(dataset) ? "none" : summarize(dataset.nodes),
         ago(dataset.added_at)});
  }
  print_table({"NAME", "FORMAT", "ROWS", "SIZE", "BLOCKS", "KEPT", "NODES", "ADDED"}, rows);
  return 0;
}

std::string describe_columns(const std::vector<ColumnView>& columns) {
  std::vector<std::string> parts;
  for (const ColumnView& column : columns) {
    if (parts.size() == kColumnsShown) {
      parts.push_back(fmt::format("and {} more", columns.size() - kColumnsShown));
      break;
    }
    parts.push_back(fmt::format("{} ({})", column.name, column.type));
  }
  return join(parts, ", ");
}

int show(const Arguments& arguments) {
  const std::string path = dataset_path(arguments);
  const auto dataset = client::Client(locator_of(arguments)).fetch<DatasetView>({.target = path});
  if (print_json(arguments, dataset)) return 0;
  std::vector<std::string> jobs;
  jobs.reserve(dataset.jobs.size());
  for (const JobId job : dataset.jobs) jobs.push_back(std::to_string(job.value));
  print_fields({{"dataset", dataset.name},
                {"user", dataset.user},
                {"format", dataset.format},
                {"rows", std::to_string(dataset.rows)},
                {"size", format_size(dataset.bytes)},
                {"blocks", std::to_string(dataset.blocks)},
                {"files", std::to_string(dataset.files)},
                {"columns", describe_columns(dataset.columns)},
                {"added from", join(dataset.paths, " ")},
                {dataset.complete ? "written by" : kept_as(dataset) + " by",
                 dataset.pipeline ? fmt::format("pipeline {}", dataset.pipeline->value) : ""},
                {"added", time_of(dataset.added_at)},
                {dataset.uploaded ? "uploaded to" : "seen by", summarize(dataset.nodes)},
                {"read by jobs", summarize(jobs)}});
  warn_of(dataset.warnings);
  return 0;
}

int remove(const Arguments& arguments) {
  const std::string path = dataset_path(arguments);
  const auto dataset = client::Client(locator_of(arguments)).fetch<DatasetView>({"DELETE", path});
  if (print_json(arguments, dataset)) return 0;
  print(fmt::format("dataset {} is removed; the files that it was added from are untouched\n",
                    dataset.name));
  return 0;
}

auto in_helper(const char* verb) {
  return [verb](const Arguments& arguments) -> int {
    check_name(arguments.operands.front());
    hand_over(verb, arguments);
  };
}

std::vector<flags::Flag> add_flags() {
  return {
      {"format", "FORMAT", "lines, jsonl, csv, parquet, tar or files (by the extension)"},
      {"block-size", "SIZE", "The size of a block; a shuffle's window is 4 times this (16MiB)"},
      {"upload", "", "Copy the data to nodes, for a cluster that does not see the files"},
      {"copies", "N", "With --upload: keep it on N nodes, if there are as many (2)"},
      {"encoding", "NAME", "Of text that is not UTF-8 and has no mark, such as windows-1252"},
      {"skip-lines", "N", "Pass over N lines at the top of each file; a CSV header is the next"},
      {"delimiter", "CHAR", "What separates CSV cells, such as ';' or tab (as it looks)"},
      {"decimal", "CHAR", "With ',', CSV cells such as 1,5 are numbers; with '.', text"},
      {"no-header", "", "CSV files have no header; the columns are column_1, column_2..."},
      {"no-quotes", "", "Quotes in CSV files are plain text"}};
}

}  // namespace

Command dataset_commands() {
  const flags::Operands name{"NAME", "the dataset's name"};
  return {
      .name = "dataset",
      .summary = "Add and look at the datasets that jobs read in shards",
      .examples = {"schedctl dataset add reviews data/*.jsonl.gz", "schedctl dataset head reviews"},
      .subcommands = {
          {.name = "add",
           .summary = "Check and index files as a dataset",
           .operands = {"NAME PATH", "its name, and then files, folders or globs", true, true},
           .flags = add_flags(),
           .examples = {"schedctl dataset add reviews 'data/**/*.jsonl.gz'",
                        "schedctl dataset add photos photos/ --upload"},
           .run = in_helper("add")},
          {.name = "list",
           .summary = "List datasets",
           .examples = {"schedctl dataset list"},
           .run = list},
          {.name = "show",
           .summary = "Show a dataset's size and columns, its nodes and its readers",
           .operands = name,
           .examples = {"schedctl dataset show reviews"},
           .run = show},
          {.name = "head",
           .summary = "Print a dataset's first records",
           .operands = name,
           .flags = {{"rows", "N", "How many (10)", false, 'n'}},
           .examples = {"schedctl dataset head reviews -n 3"},
           .run = in_helper("head")},
          {.name = "verify",
           .summary = "Read all of a dataset, and name what has changed since it was added",
           .operands = name,
           .examples = {"schedctl dataset verify reviews"},
           .run = in_helper("verify")},
          {.name = "export",
           .summary = "Write a dataset to a new folder",
           .operands = {"NAME DIR", "the dataset, and a folder that is new or empty", true, true},
           .examples = {"schedctl dataset export reviews copy/"},
           .run = in_helper("export")},
          {.name = "remove",
           .summary = "Remove a dataset's index and uploaded copies, unless a job reads it",
           .operands = name,
           .examples = {"schedctl dataset remove reviews"},
           .run = remove},
      }};
}

}  // namespace schedd::cli
