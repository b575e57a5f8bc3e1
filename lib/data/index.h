#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/decoder.h"
#include "data/schema.h"
#include "shards/order.h"

// A dataset's index: its files, and the slices that its blocks are cut into. It is a stored format,
// laid out so that any entry can be read without the rest.
namespace schedd::data {

/// Part of one file's decoded content, which ends where a record does. It is the unit of reading,
/// checking, fetching, caching and shuffling. A header is a slice without rows.
struct Slice {
  std::int64_t rows_before = 0;
  /// In its file's decoded content.
  std::int64_t offset = 0;
  /// In an uploaded copy, which is all slices end to end.
  std::int64_t stored_at = 0;
  std::uint64_t checksum = 0;
  std::uint32_t size = 0;
  std::uint32_t rows = 0;
  std::uint32_t file = 0;
  std::uint32_t block = 0;
};

std::uint64_t checksum_of(std::string_view bytes);
inline bool is_content_of(const Slice& slice, std::string_view bytes) {
  return bytes.size() == slice.size && checksum_of(bytes) == slice.checksum;
}

struct SourceFile {
  std::string path;
  std::int64_t size = 0;
  /// The later of its two times, since a program can set one of them back.
  std::int64_t modified_ns = 0;
  /// As in stat(2). Only a snapshot has folders and links.
  std::uint32_t mode = 0;
  std::string link_target;
  Coding coding;
  Layout layout;
  Span slices;
};

/// What holds for a whole dataset.
struct Summary {
  Format format = Format::lines;
  /// Readers use the copies on nodes, and never the files.
  bool uploaded = false;
  /// Some file can only be read from its start.
  bool has_streams = false;
  /// And there is too much of such files to count on a cache, so a shuffle reads them forwards.
  bool shuffles_by_file = false;
  std::int64_t rows = 0;
  std::int64_t slices = 0;
  std::int64_t files = 0;
  /// How long the part of every file's path is that names the folder they are all under.
  std::int64_t root_length = 0;
  std::vector<Column> columns;
};

std::string write_index(const Summary& summary, const std::vector<SourceFile>& files,
                        const std::vector<Slice>& slices);

/// Reads an index as it is needed. It may be shared between threads if `read` may.
class Index : public shards::Slices {
 public:
  /// Fills its second argument with the index's bytes from an offset.
  using Read = std::function<void(std::int64_t offset, std::span<char> bytes)>;

  Index(std::int64_t size, Read read);
  /// Of bytes that outlive it.
  explicit Index(std::string_view bytes);

  const Summary& summary() const { return summary_; }
  Slice slice(std::int64_t number) const;
  SourceFile file(std::int64_t number) const;

  // For the order of rows. Where files are whole, each stands for one slice of one row.
  std::int64_t count() const override;
  std::int64_t rows_before(std::int64_t slice) const override;
  bool are_single_rows() const override { return has_whole_files(summary_.format); }
  std::int64_t runs() const override { return summary_.shuffles_by_file ? summary_.files : 0; }
  std::int64_t slices_before(std::int64_t run) const override;

 private:
  std::string bytes_at(std::int64_t offset, std::int64_t size) const;
  template <typename Plain>
  Plain plain_at(std::int64_t offset) const;

  std::int64_t size_;
  Read read_;
  Summary summary_;
  std::int64_t slices_at_ = 0;
};

}  // namespace schedd::data
