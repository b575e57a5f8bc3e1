#include "data/format.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "model/datasets.h"

namespace schedd::data {
namespace {

constexpr std::array<std::string_view, 7> kNames{"lines", "jsonl",         "csv",    "tar",
                                                 "files", kSnapshotFormat, "parquet"};

}  // namespace

Format parse_format(std::string_view text) {
  std::vector<std::string> choices(kNames.begin(), kNames.end());
  std::erase(choices, kSnapshotFormat);
  if (std::ranges::count(choices, lower(text)) == 0) {
    bad_input("{} is not a format; {}", quote(text), suggest(text, choices));
  }
  return static_cast<Format>(std::ranges::find(kNames, lower(text)) - kNames.begin());
}

std::string_view name_of(Format format) {
  return kNames.at(static_cast<std::size_t>(format));
}

std::string extension_of(std::string_view path) {
  std::string name = lower(path.substr(path.rfind('/') + 1));
  for (const std::string_view suffix : {".gz", ".gzip", ".zst", ".zstd"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  return name.substr(std::min(name.rfind('.'), name.size()));
}

std::optional<Format> format_of_file(std::string_view path) {
  static const std::map<std::string, Format> kByExtension{
      {".txt", Format::lines},       {".text", Format::lines},   {".lines", Format::lines},
      {".log", Format::lines},       {".jsonl", Format::jsonl},  {".ndjson", Format::jsonl},
      {".json", Format::jsonl},      {".csv", Format::csv},      {".tsv", Format::csv},
      {".tar", Format::tar},         {".tgz", Format::tar},      {".tzst", Format::tar},
      {".parquet", Format::parquet}, {".parq", Format::parquet}, {".pq", Format::parquet}};
  constexpr std::array<std::string_view, 17> kMedia{
      ".jpg",  ".jpeg", ".png", ".gif", ".bmp", ".webp", ".tif",  ".tiff", ".wav",
      ".flac", ".mp3",  ".ogg", ".mp4", ".avi", ".mkv",  ".webm", ".npy"};
  const std::string extension = extension_of(path);
  if (std::ranges::count(kMedia, extension) > 0) return Format::files;
  const auto found = kByExtension.find(extension);
  return found == kByExtension.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace schedd::data
