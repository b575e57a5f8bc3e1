#pragma once

#include <functional>
#include <memory>

#include "data/index.h"
#include "data/pickle.h"
#include "process/files.h"

namespace schedd::parquet {

/// A Parquet file as pyarrow can open it: the file itself or, if that is elsewhere, a sparse copy
/// in memory that has just the bytes which are about to be read. So pyarrow never has to fetch any.
class View {
 public:
  using Fetch = std::function<std::string(Span bytes)>;

  /// Of a file of this machine, whose version must be set.
  explicit View(data::SourceFile file) : file_(std::move(file)) {}
  View(data::SourceFile file, Fetch fetch);

  /// Of a file of this machine or an object, with its footer. Refuses one that does not end as
  /// Parquet does.
  static std::shared_ptr<View> with_footer(data::SourceFile file);

  const data::SourceFile& file() const { return file_; }
  /// Set by with_footer().
  const data::Slice& footer() const { return footer_; }

  /// The part of these bytes that would have to be fetched.
  Span missing_of(Span bytes) const;
  /// Threads may fill different bytes at once.
  void fill(Span bytes) const;
  /// Frees their memory.
  void drop(Span bytes) const;

  /// As the helper's `Source`.
  void write_to(data::Pickle& pickle) const;

 private:
  std::string read(Span bytes);
  void find_footer();

  data::SourceFile file_;
  Fetch fetch_;
  /// The copy; or the file itself, while its footer is being found.
  process::Descriptor content_;
  /// From here on the copy has every byte, for good.
  std::int64_t whole_from_ = 0;
  data::Slice footer_;
};

}  // namespace schedd::parquet
