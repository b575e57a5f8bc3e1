#include "parquet/view.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "base/size.h"
#include "base/text.h"
#include "blocks/local_slices.h"
#include "model/limits.h"

namespace schedd::parquet {
namespace {

constexpr std::string_view kMagic = "PAR1";
constexpr std::string_view kEncryptedMagic = "PARE";
/// The footer's length, and the magic.
constexpr std::int64_t kEndBytes = 8;
/// Most footers are smaller, and so are many whole objects.
constexpr std::int64_t kTailBytes = 128 * kKiB;

}  // namespace

View::View(data::SourceFile file, Fetch fetch)
    : file_(std::move(file)),
      fetch_(std::move(fetch)),
      content_(memfd_create("parquet", MFD_CLOEXEC)),
      whole_from_(file_.size) {
  if (!content_ || ftruncate(content_.get(), file_.size) != 0)
    process::fail_on("make room for", file_.path);
}

std::shared_ptr<View> View::with_footer(data::SourceFile file) {
  if (file.is_object()) {
    auto view = std::make_shared<View>(file, std::bind_front(s3::get, file.object()));
    view->find_footer();
    return view;
  }
  process::Descriptor opened = process::open_file(file.path, O_RDONLY | O_NONBLOCK);
  struct stat status {};
  if (!opened || fstat(opened.get(), &status) != 0) process::fail_on("read", file.path);
  if (status.st_size != file.size)
    bad_input("{} changed while it was being read; use it once it is complete",
              printable(file.path));
  file.version = blocks::version_of(status);
  auto view = std::make_shared<View>(std::move(file));
  view->content_ = std::move(opened);
  view->find_footer();
  view->content_ = process::Descriptor();
  return view;
}

/// Of bytes near the end.
std::string View::read(Span bytes) {
  if (bytes.begin < whole_from_) {
    const std::int64_t from =
        std::min(bytes.begin, std::max<std::int64_t>(file_.size - kTailBytes, 0));
    fill({from, whole_from_});
    whole_from_ = from;
  }
  std::string content(bytes.end - bytes.begin, '\0');
  if (!process::read_at(content_.get(), bytes.begin, content)) process::fail_on("read", file_.path);
  return content;
}

void View::find_footer() {
  const std::string name = printable(file_.path);
  if (file_.size == 0) bad_input("{} is empty, so it is not Parquet", name);
  const std::string end = read({std::max<std::int64_t>(file_.size - kEndBytes, 0), file_.size});
  if (end.ends_with(kEncryptedMagic)) bad_input("{} is encrypted, and cannot be read", name);
  if (!end.ends_with(kMagic) || std::ssize(end) < kEndBytes) {
    const Span start{0, std::min(file_.size, std::ssize(kMagic))};
    if ((fetch_ ? fetch_(start) : read(start)) == kMagic)
      bad_input("{} is cut off: it starts as Parquet, but has no footer; copy it again", name);
    bad_input("{} is not Parquet; if it is of another format, give that with --format", name);
  }
  std::uint32_t length = 0;
  std::memcpy(&length, end.data(), sizeof length);
  if (length + kEndBytes + std::ssize(kMagic) > file_.size)
    bad_input("{} is damaged: its footer is said to be larger than the file", name);
  if (length > limits::kParquetFooterBytes) {
    bad_input("{}: its footer is larger than the limit of {}; write it with fewer row groups", name,
              format_size(limits::kParquetFooterBytes));
  }
  footer_.size = length + kEndBytes;
  footer_.offset = file_.size - footer_.size;
  footer_.checksum = data::checksum_of(read({footer_.offset, file_.size}));
}

Span View::missing_of(Span bytes) const {
  return {std::min(bytes.begin, whole_from_), std::min(bytes.end, whole_from_)};
}

void View::fill(Span bytes) const {
  const std::string content = fetch_(bytes);
  for (std::size_t done = 0; done < content.size();) {
    const ssize_t size = pwrite(content_.get(), content.data() + done, content.size() - done,
                                bytes.begin + static_cast<std::int64_t>(done));
    if (size <= 0) process::fail_on("make room for", file_.path);
    done += size;
  }
}

void View::drop(Span bytes) const {
  fallocate(content_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, bytes.begin,
            bytes.end - bytes.begin);
}

void View::write_to(data::Pickle& pickle) const {
  pickle.begin_tuple();
  pickle.bytes(fetch_ ? fmt::format("/proc/{}/fd/{}", getpid(), content_.get()) : file_.path);
  pickle.bytes(file_.path);
  pickle.integer(file_.size);
  pickle.text(printable(file_.version));
  pickle.boolean(static_cast<bool>(fetch_));
  pickle.end_tuple();
}

}  // namespace schedd::parquet
