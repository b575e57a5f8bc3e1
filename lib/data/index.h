#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/decoder.h"
#include "data/schema.h"
#include "model/store_names.h"
#include "s3/objects.h"
#include "shards/order.h"

// A dataset's index: its files, and the slices that its blocks are cut into. It is a stored format,
// laid out so that any entry can be read without the rest.
namespace schedd::data {

/// Part of one file's decoded content, which ends where a record does. It is the unit of reading,
/// checking, fetching, caching and shuffling. A header is a slice without rows.
///
/// In Parquet each row group is a block, whose slices each have a share of its bytes and, apart
/// from that, a share of its rows. A file's last slice is its footer.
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

/// In place of the checksum of bytes that were not read when the dataset was added.
inline constexpr std::uint64_t kUnchecked = 0;

std::uint64_t checksum_of(std::string_view bytes);
inline bool is_content_of(const Slice& slice, std::string_view bytes) {
  return bytes.size() == slice.size &&
         (slice.checksum == kUnchecked || checksum_of(bytes) == slice.checksum);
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
  /// If set, it must still hold: an object's ETag, or the time at which a file was last written if
  /// there are no checksums to tell a copy from a change.
  std::string version;
  /// How much of the path the user spelt out, rather than left to be found. It is not stored.
  std::size_t named_length = 0;

  bool is_object() const { return is_in_store(path); }
  s3::Object object() const { return {path, size, version}; }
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
  /// Its files are objects in S3, which each reader goes to itself.
  bool is_in_store() const {
    return !summary_.uploaded && summary_.files > 0 && file(0).is_object();
  }
  /// How many slices there are in the blocks before this one.
  std::int64_t slices_before_block(std::int64_t block) const;

  // For the order of rows. Where files are whole, each stands for one slice of one row.
  std::int64_t count() const override;
  std::int64_t rows_before(std::int64_t slice) const override;
  bool are_single_rows() const override { return has_whole_files(summary_.format); }
  std::int64_t runs() const override;
  std::int64_t slices_before(std::int64_t run) const override;

 private:
  std::string bytes_at(std::int64_t offset, std::int64_t size) const;
  template <typename Plain>
  Plain plain_at(std::int64_t offset) const;

  std::int64_t size_;
  Read read_;
  Summary summary_;
  std::uint32_t version_ = 0;
  std::int64_t slices_at_ = 0;
};

}  // namespace schedd::data
