#include "data/decoder.h"

#include <fcntl.h>
#include <iconv.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "data/index.h"
#include "process/files.h"
#include "s3/download.h"

namespace schedd::data {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kInputBytes = std::size_t{64} * 1024;
/// What `zstd --long=31` needs. Memory is taken only for the window that a file asks for.
constexpr int kLargestWindowLog = 31;

class PlainFile : public Decoder {
 public:
  explicit PlainFile(std::string path, std::int64_t offset = 0)
      : path_(std::move(path)),
        file_(process::open_file(path_, O_RDONLY | O_NONBLOCK)),
        offset_(offset) {
    if (!file_) process::fail_on("read", path_);
  }

  std::size_t read(std::span<char> bytes) override {
    const auto size = process::read_at(file_.get(), offset_, bytes);
    if (!size) process::fail_on("read", path_);
    offset_ += static_cast<std::int64_t>(*size);
    return *size;
  }

  std::int64_t bytes_read() const override { return offset_; }

 private:
  std::string path_;
  process::Descriptor file_;
  std::int64_t offset_ = 0;
};

class StoredObject : public Decoder {
 public:
  StoredObject(const s3::Object& object, Span bytes)
      : download_(object, bytes), offset_(bytes.begin) {}

  std::size_t read(std::span<char> bytes) override {
    const std::size_t size = download_.read(bytes);
    offset_ += static_cast<std::int64_t>(size);
    return size;
  }

  std::int64_t bytes_read() const override { return offset_; }

 private:
  s3::Download download_;
  std::int64_t offset_;
};

/// Turns one stream into another, a step at a time.
class Filter : public Decoder {
 public:
  Filter(std::string path, std::unique_ptr<Decoder> source, std::string content)
      : path_(std::move(path)), source_(std::move(source)), content_(std::move(content)) {}
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;

  std::size_t read(std::span<char> bytes) final {
    std::size_t done = 0;
    while (done < bytes.size()) {
      if (unread_.empty() && !refill()) break;
      const std::size_t size = unread_.copy(bytes.data() + done, bytes.size() - done);
      unread_.remove_prefix(size);
      done += size;
    }
    return done;
  }

  std::int64_t bytes_read() const final { return source_->bytes_read(); }

 protected:
  /// Takes what it can from the front of `input`, and returns how much it put in `output`.
  virtual std::size_t step(std::string_view& input, std::span<char> output) = 0;
  /// Whether the content may end here.
  virtual bool is_at_rest() const = 0;

  [[noreturn]] void refuse(std::string_view why) const {
    bad_input("{}: at offset {}, the {} {}", printable(path_), taken_ - pending_.size(), content_,
              why);
  }

 private:
  bool refill() {
    while (true) {
      const std::size_t before = pending_.size();
      unread_ = {output_.data(), step(pending_, output_)};
      if (!unread_.empty()) return true;
      if (pending_.size() < before) continue;
      const std::size_t kept = pending_.size();
      input_.erase(0, input_.size() - kept);
      source_->append_to(input_, kInputBytes);
      taken_ += input_.size() - kept;
      pending_ = input_;
      if (input_.size() > kept) continue;
      if (kept > 0 || !is_at_rest()) refuse("is cut off; copy the file again");
      return false;
    }
  }

  std::string path_;
  std::unique_ptr<Decoder> source_;
  std::string content_;
  std::string input_;
  std::string_view pending_;
  std::size_t taken_ = 0;
  std::array<char, 2 * kInputBytes> output_;
  std::string_view unread_;
};

class Gunzip : public Filter {
 public:
  Gunzip(std::string path, std::unique_ptr<Decoder> source)
      : Filter(std::move(path), std::move(source), "gzip data") {
    constexpr int kGzipOnly = 16;
    ensure(inflateInit2(&stream_, MAX_WBITS + kGzipOnly) == Z_OK, "zlib starts");
  }
  ~Gunzip() override { inflateEnd(&stream_); }

 private:
  std::size_t step(std::string_view& input, std::span<char> output) override {
    if (member_ended_) {
      // Members may follow each other, and tape-minded tools pad the last with zeros.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) return 0;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(input.size() - stream_.avail_in);
    member_ended_ = status == Z_STREAM_END;
    if (status != Z_OK && status != Z_BUF_ERROR && !member_ended_) {
      refuse(fmt::format("is damaged ({})", stream_.msg != nullptr ? stream_.msg : zError(status)));
    }
    return output.size() - stream_.avail_out;
  }

  bool is_at_rest() const override { return member_ended_; }

  z_stream stream_{};
  bool member_ended_ = false;
};

class Unzstd : public Filter {
 public:
  Unzstd(std::string path, std::unique_ptr<Decoder> source)
      : Filter(std::move(path), std::move(source), "zstd data"), context_(ZSTD_createDCtx()) {
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, kLargestWindowLog);
  }
  ~Unzstd() override { ZSTD_freeDCtx(context_); }

 private:
  std::size_t step(std::string_view& input, std::span<char> output) override {
    if (frame_ended_ && input.empty()) return 0;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_, &out, &in);
    input.remove_prefix(in.pos);
    if (ZSTD_isError(status) != 0)
      refuse(fmt::format("is damaged ({})", ZSTD_getErrorName(status)));
    frame_ended_ = status == 0;
    return out.pos;
  }

  bool is_at_rest() const override { return frame_ended_; }

  ZSTD_DCtx* context_;
  bool frame_ended_ = false;
};

iconv_t open_converter(const std::string& encoding) {
  // An empty name is the locale's, and a slash tells iconv to drop or guess at what it cannot
  // convert.
  iconv_t converter = nullptr;
  const bool is_plain = !encoding.empty() && std::ranges::all_of(encoding, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  });
  if (is_plain) converter = iconv_open("UTF-8", encoding.c_str());
  if (!is_plain || reinterpret_cast<std::intptr_t>(converter) == -1) {
    bad_input("{} is not a known encoding; 'iconv -l' lists them", quote(encoding));
  }
  return converter;
}

class Recode : public Filter {
 public:
  Recode(std::string path, std::unique_ptr<Decoder> source, const std::string& encoding)
      : Filter(std::move(path), std::move(source), encoding + " text"),
        converter_(open_converter(encoding)) {}
  ~Recode() override { iconv_close(converter_); }

 private:
  std::size_t step(std::string_view& input, std::span<char> output) override {
    if (input.empty()) return 0;
    char* in = const_cast<char*>(input.data());
    char* out = output.data();
    std::size_t in_left = input.size();
    std::size_t out_left = output.size();
    const bool stopped = iconv(converter_, &in, &in_left, &out, &out_left) == SIZE_MAX;
    input.remove_prefix(input.size() - in_left);
    if (stopped && errno == EILSEQ) refuse("is not valid; give the right --encoding");
    return output.size() - out_left;
  }

  bool is_at_rest() const override { return true; }

  iconv_t converter_;
};

std::string first_bytes(const SourceFile& file) {
  constexpr std::size_t kMagicBytes = 10;
  std::string bytes;
  open_decoder(file)->append_to(bytes, kMagicBytes);
  return bytes;
}

void refuse_other_kinds(const std::string& path, std::string_view start) {
  const char* kind = nullptr;
  if (start.starts_with("PK\x03\x04")) kind = "a zip archive or a spreadsheet's own format";
  if (start.starts_with("BZh") && start.ends_with("1AY&SY")) kind = "compressed with bzip2";
  if (start.starts_with("\xFD"
                        "7zXZ"))
    kind = "compressed with xz";
  if (start.starts_with("PAR1\x15"))
    bad_input("{}: this is Parquet; end its name with .parquet, or give --format parquet",
              printable(path));
  if (kind == nullptr) return;
  bad_input("{}: this is {}, which cannot be read; save it plain, or with gzip or zstd",
            printable(path), kind);
}

}  // namespace

bool Decoder::append_to(std::string& buffer, std::size_t size) {
  const std::size_t before = buffer.size();
  buffer.resize(before + size);
  buffer.resize(before + read({buffer.data() + before, size}));
  return buffer.size() == before + size;
}

Coding coding_of_file(SourceFile file) {
  Coding& coding = file.coding = {};
  std::string start = first_bytes(file);
  if (start.starts_with("\x1F\x8B")) coding.compression = Compression::gzip;
  // The second is a skippable frame, which pzstd starts with.
  if (start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\x50\x2A\x4D\x18")) {
    coding.compression = Compression::zstd;
  }
  if (coding.is_stream()) start = first_bytes(file);
  refuse_other_kinds(file.path, start);
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) coding.encoding = "UTF-16";
  if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) {
    coding.encoding = "UTF-32";
  }
  return coding;
}

void check_encoding(const std::string& name) {
  iconv_close(open_converter(name));
}

std::unique_ptr<Decoder> open_decoder(const SourceFile& file, std::optional<Span> bytes) {
  const std::string& path = file.path;
  const Coding& coding = file.coding;
  const Span wanted = bytes.value_or(Span{0, file.size});
  std::unique_ptr<Decoder> decoder;
  if (file.is_object()) {
    decoder = std::make_unique<StoredObject>(file.object(), wanted);
  } else {
    decoder = std::make_unique<PlainFile>(path, wanted.begin);
  }
  if (coding.compression == Compression::gzip) {
    decoder = std::make_unique<Gunzip>(path, std::move(decoder));
  } else if (coding.compression == Compression::zstd) {
    decoder = std::make_unique<Unzstd>(path, std::move(decoder));
  }
  if (coding.encoding.empty()) return decoder;
  return std::make_unique<Recode>(path, std::move(decoder), coding.encoding);
}

}  // namespace schedd::data
