#include "data/format.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "model/datasets.h"

namespace schedd::data {
namespace {

constexpr std::array<std::string_view, 6> kNames{"lines", "jsonl", "csv",
                                                 "tar",   "files", kSnapshotFormat};

}  // namespace

void refuse_parquet(std::string_view what) {
  bad_input("{}: this release cannot read Parquet; convert it to JSON Lines or CSV",
            printable(what));
}

Format parse_format(std::string_view text) {
  if (lower(text) == "parquet") refuse_parquet(text);
  const std::vector<std::string> choices(kNames.begin(), kNames.end() - 1);
  const auto found = std::ranges::find(choices, lower(text));
  if (found == choices.end()) {
    bad_input("{} is not a format; {}", quote(text), suggest(text, choices));
  }
  return static_cast<Format>(found - choices.begin());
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
      {".txt", Format::lines},  {".text", Format::lines},  {".lines", Format::lines},
      {".log", Format::lines},  {".jsonl", Format::jsonl}, {".ndjson", Format::jsonl},
      {".json", Format::jsonl}, {".csv", Format::csv},     {".tsv", Format::csv},
      {".tar", Format::tar},    {".tgz", Format::tar},     {".tzst", Format::tar}};
  constexpr std::array<std::string_view, 17> kMedia{
      ".jpg",  ".jpeg", ".png", ".gif", ".bmp", ".webp", ".tif",  ".tiff", ".wav",
      ".flac", ".mp3",  ".ogg", ".mp4", ".avi", ".mkv",  ".webm", ".npy"};
  const std::string extension = extension_of(path);
  if (std::ranges::count(kMedia, extension) > 0) return Format::files;
  const auto found = kByExtension.find(extension);
  return found == kByExtension.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace schedd::data
