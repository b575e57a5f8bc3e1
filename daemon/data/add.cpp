// Adding a dataset, or the snapshot of a job's folder: index, upload, and give it its name.
#include <algorithm>
#include <csignal>

#include "base/size.h"
#include "base/text.h"
#include "helper/find_files.h"
#include "helper/indexer.h"
#include "helper/invocation.h"
#include "model/limits.h"
#include "model/names.h"
#include "process/status_line.h"

namespace schedd::helper {
namespace {

using blocks::HeadLink;
using wire::Field;

constexpr int kUsualCopies = 2;
constexpr std::int64_t kIndexBytesInCall = 32 * kIndexPageBytes;
constexpr std::size_t kUploadBytesInCall = 2 * kMiB;
/// For the nodes to say whether they see the files.
constexpr Duration kSurveyWait = std::chrono::seconds(2);

volatile std::sig_atomic_t interrupted = 0;

char character_in(const Field& field) {
  const std::string text = field.text();
  if (lower(text) == "tab" || text == "\\t") return '\t';
  if (text.size() != 1 || text == "\"" || text == "\n" || text == "\r" || !is_utf8(text)) {
    field.refuse(fmt::format("{} is not one character, or 'tab'", quote(text)));
  }
  return text.front();
}

data::TextHints hints_from(const wire::Keys& keys) {
  data::TextHints hints{.no_header = is_on(keys, "no_header"),
                        .no_quotes = is_on(keys, "no_quotes")};
  if (const auto field = keys["encoding"]) {
    hints.encoding = field->text();
    field->checked([&] { data::check_encoding(*hints.encoding); });
  }
  if (const auto field = keys["skip_lines"]) hints.skip_lines = field->integer(0, kMiB);
  if (const auto field = keys["delimiter"]) hints.delimiter = character_in(*field);
  if (const auto field = keys["decimal"]) {
    hints.decimal = character_in(*field);
    if (hints.decimal != ',' && hints.decimal != '.') field->refuse("give ',' or '.'");
  }
  return hints;
}

void check_hints_apply(const wire::Keys& keys, data::Format format) {
  const auto refuse_any = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (keys[name])
        keys[name]->refuse(fmt::format("this does not apply to the format {}", name_of(format)));
    }
  };
  if (format != data::Format::csv) refuse_any({"delimiter", "decimal", "no_header", "no_quotes"});
  if (format == data::Format::tar || format == data::Format::files)
    refuse_any({"encoding", "skip_lines"});
}

std::int64_t block_size_in(const Field& field) {
  const std::string text = field.scalar();
  const std::int64_t size = field.checked([&] { return parse_size(text); });
  if (size < 1 || size > limits::kBlockBytes) {
    field.refuse(fmt::format("give from 1 byte to {}", format_size(limits::kBlockBytes)));
  }
  return size;
}

void upload(HeadLink& head, const DatasetView& draft, const data::Index& index) {
  blocks::Peers peers(head, draft.id);
  const Sources nodes = peers.sources();
  if (!nodes.out_of_reach.empty()) {
    fail(ErrorCode::failed,
         "node {} was to keep the upload, and does not answer; see its agent's log",
         nodes.out_of_reach.front());
  }
  const process::StatusLine line;
  std::string unsent;
  std::int64_t sent = 0;
  const auto send = [&] {
    if (interrupted != 0) fail(ErrorCode::failed, "interrupted; nothing was added");
    const std::string part = unsent.substr(0, kUploadBytesInCall);
    for (const Source& node : nodes.sources) peers.upload_to(node, sent, part);
    unsent.erase(0, part.size());
    sent += std::ssize(part);
    line.draw(fmt::format("uploading {} {} of {}", process::progress_bar(sent, draft.bytes),
                          format_size(sent), format_size(draft.bytes)));
  };
  blocks::LocalSlices files(index, nullptr, 1);
  for (std::int64_t slice = 0; slice < index.summary().slices; ++slice) {
    unsent += files.read(slice);
    while (unsent.size() >= kUploadBytesInCall) send();
  }
  send();
  for (const Source& node : nodes.sources) peers.seal(node, draft.bytes);
}

DatasetView publish(HeadLink& head, const std::string& name, const Indexed& indexed, int copies) {
  auto draft = head.fetch<DatasetView>(
      {"POST", "/v1/drafts", wire::encode(DraftRequest{name, indexed.contents, copies})});
  if (draft.ready) return draft;
  const std::string path = "/v1/drafts/" + draft.id;
  // A first interrupt takes the draft away, and a second leaves at once.
  for (const int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int caught) {
      interrupted = 1;
      std::signal(caught, SIG_DFL);
    });
  }
  try {
    for (std::int64_t at = 0; at < std::ssize(indexed.index); at += kIndexBytesInCall) {
      head.call({"PUT", fmt::format("{}/index/{}", path, at / kIndexPageBytes),
                 indexed.index.substr(at, kIndexBytesInCall)});
    }
    if (copies > 0) upload(head, draft, data::Index(indexed.index));
    return head.fetch<DatasetView>({.method = "POST",
                                    .target = path + "/finish?wait=" + format_duration(kSurveyWait),
                                    .held_for = kSurveyWait});
  } catch (const Error& error) {
    try {
      head.call({"DELETE", path});
    } catch (const Error&) {
      // The head removes an old draft by itself.
    }
    throw;
  }
}

/// Before the files are read, which may take long.
void check_name_is_free(HeadLink& head, const std::string& name,
                        const std::vector<std::string>& paths) {
  try {
    if (fetch_dataset(head, name).paths == paths) return;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) return;
    throw;
  }
  fail(ErrorCode::conflict,
       "there is already a dataset '{0}', of other files; choose another name, or free this one "
       "with 'schedctl dataset remove {0}'",
       name);
}

void tell_of(const DatasetView& dataset, const std::vector<std::string>& passed_over,
             bool as_json) {
  if (!passed_over.empty()) {
    note(fmt::format("passed over {} of another kind than {}, such as {}",
                     count_of(passed_over.size(), "file"), dataset.format, passed_over.front()));
  }
  for (const std::string& warning : dataset.warnings) note("warning: " + warning);
  if (as_json) return print(wire::encode(dataset) + "\n");
  print(fmt::format("dataset {}: {} of {} in {}, {} in {}{}\n", dataset.name,
                    count_of(dataset.rows, "row"), dataset.format, count_of(dataset.files, "file"),
                    format_size(dataset.bytes), count_of(dataset.blocks, "block"),
                    dataset.uploaded ? ", kept on " + join(dataset.nodes, " and ") : ""));
}

}  // namespace

int add_dataset(const Invocation& invocation) {
  const wire::Keys keys(invocation.options().root(),
                        {"format", "block_size", "upload", "copies", "encoding", "skip_lines",
                         "delimiter", "decimal", "no_header", "no_quotes"});
  const std::vector<std::string>& operands = invocation.operands();
  if (operands.size() < 2)
    bad_input("give the dataset's name, and then its files, folders or globs");
  const std::string& name = operands.front();
  check_name(name);

  IndexSettings settings{.hints = hints_from(keys), .uploaded = is_on(keys, "upload")};
  if (const auto field = keys["block_size"]) settings.block_size = block_size_in(*field);
  int copies = settings.uploaded ? kUsualCopies : 0;
  if (const auto field = keys["copies"]) {
    if (!settings.uploaded) field->refuse("this is for uploads; give --upload too");
    copies = static_cast<int>(field->integer(1, limits::kCopies));
  }
  std::optional<data::Format> format;
  if (const auto field = keys["format"]) {
    format = field->checked([text = field->text()] { return data::parse_format(text); });
  }

  std::vector<std::string> paths;
  std::transform(operands.begin() + 1, operands.end(), std::back_inserter(paths), absolute_path);
  FoundFiles found = find_files({operands.begin() + 1, operands.end()}, format);
  if (paths.size() == 1 && std::filesystem::is_directory(paths.front()))
    settings.root = paths.front();
  settings.format = found.format;
  check_hints_apply(keys, found.format);
  paths.resize(std::min<std::size_t>(paths.size(), limits::kPathsShown));
  for (std::string& path : paths) path = printable(path);
  HeadLink head(invocation.locator());
  check_name_is_free(head, name, paths);

  Indexed indexed = index_files(std::move(found.files), settings);
  indexed.contents.paths = std::move(paths);
  DatasetView dataset = publish(head, name, indexed, copies);
  dataset.warnings.insert(dataset.warnings.end(), indexed.warnings.begin(), indexed.warnings.end());
  tell_of(dataset, found.passed_over, invocation.wants_json());
  return 0;
}

int take_snapshot(const Invocation& invocation) {
  const std::string folder = absolute_path(invocation.operands().at(0));
  std::vector<data::SourceFile> files = find_snapshot_files(folder);
  if (files.empty()) bad_input("{} has nothing in it that git would not ignore", printable(folder));
  const Indexed indexed = index_files(
      std::move(files), {.format = data::Format::snapshot, .uploaded = true, .root = folder});
  HeadLink head(invocation.locator());
  print(publish(head, kSnapshotPrefix + indexed.contents.fingerprint, indexed, kUsualCopies).name +
        "\n");
  return 0;
}

}  // namespace schedd::helper
