#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/spans.h"

namespace schedd::data {

struct SourceFile;

/// A file's content as a stream. What is cut off or damaged is bad input that names the file.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Fills `bytes`, and returns how many there were: fewer only at the end.
  virtual std::size_t read(std::span<char> bytes) = 0;
  /// How far into the file itself it has got.
  virtual std::int64_t bytes_read() const = 0;

  /// Adds up to `size` bytes to `buffer`, and returns whether there were as many.
  bool append_to(std::string& buffer, std::size_t size);
};

/// The numbers are stored.
enum class Compression : std::uint8_t { none, gzip, zstd };

/// What must be undone to get at a file's records.
struct Coding {
  Compression compression = Compression::none;
  /// As iconv calls it; empty for UTF-8.
  std::string encoding;

  /// Whether a place in the content can be reached only by decoding all before it.
  bool is_stream() const { return compression != Compression::none || !encoding.empty(); }
};

/// Judges by the first bytes, and knows UTF-16 and UTF-32 by their marks. Refuses archives and
/// compressions of other kinds.
Coding coding_of_file(SourceFile file);
/// Refuses an encoding that this machine does not know.
void check_encoding(const std::string& name);
/// `bytes` are only for a file that is not a stream. It may go on beyond their end.
std::unique_ptr<Decoder> open_decoder(const SourceFile& file,
                                      std::optional<Span> bytes = std::nullopt);

}  // namespace schedd::data
