#include "model/datasets.h"

#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "model/limits.h"
#include "model/names.h"

namespace schedd {
namespace {

void check_count(std::string_view what, std::int64_t count, std::int64_t least, std::int64_t most) {
  if (count < least || count > most) {
    bad_input("{}: {} is not from {} to {}", what, count, least, most);
  }
}

}  // namespace

void check_snapshot_name(std::string_view name) {
  if (!name.starts_with(kSnapshotPrefix)) {
    bad_input(
        "{} is not a snapshot, and the head cannot see your folders; submit with schedctl or the "
        "Python client, which upload them",
        quote(name));
  }
  check_name(name.substr(1));
}

void validate(const DraftRequest& request) {
  const DatasetContents& contents = request.contents;
  const bool is_snapshot = contents.format == kSnapshotFormat;
  is_snapshot ? check_snapshot_name(request.name) : check_name(request.name);
  check_name(contents.format);
  check_name(contents.fingerprint);
  check_count("copies", request.copies, is_snapshot ? 1 : 0, limits::kCopies);
  check_count("rows", contents.rows, 0, limits::kAmount);
  check_count("bytes", contents.bytes, 0, limits::kAmount);
  check_count("files", contents.files, 0, limits::kDatasetFiles);
  check_count("blocks", contents.blocks, 0, limits::kAmount);
  check_count("index_bytes", contents.index_bytes, 1, limits::kIndexBytes);
  check_count("columns", std::ssize(contents.columns), 0, limits::kColumns);
  check_count("paths", std::ssize(contents.paths), 0, limits::kPathsShown);
}

double Stalls::blocked_total_s() const {
  return std::accumulate(blocked_s.begin(), blocked_s.end(), 0.0);
}

void Stalls::add(const Stalls& other, int times) {
  for (std::size_t stage = 0; stage < blocked_s.size(); ++stage) {
    blocked_s[stage] += times * other.blocked_s[stage];
  }
  total_s += times * other.total_s;
  batches += times * other.batches;
  rows += times * other.rows;
}

}  // namespace schedd
