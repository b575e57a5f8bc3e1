// A dataset as files in a folder: for `dataset export`, and for the task of a job with an upload.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "base/text.h"
#include "data/tar.h"
#include "helper/invocation.h"
#include "helper/record_text.h"
#include "process/keeper_protocol.h"
#include "process/spawn.h"
#include "process/status_line.h"

namespace schedd::helper {
namespace {

namespace fs = std::filesystem;
using process::Descriptor;
using process::Path;

/// Writes a file that does not exist yet.
class NewFile {
 public:
  NewFile(Path path, bool is_executable)
      : path_(std::move(path)),
        file_(process::open_file(path_, O_WRONLY | O_CREAT | O_EXCL, is_executable ? 0777 : 0666)) {
    if (!file_) process::fail_on("write", path_);
  }

  void write(std::string_view bytes) const {
    if (!process::write_all(file_.get(), bytes)) process::fail_on("write", path_);
  }

 private:
  Path path_;
  Descriptor file_;
};

/// Makes the folders above it. No link exists yet, so the place is where the name says.
Path place_for(const data::SourceFile& file, const data::Summary& dataset, const Path& folder) {
  const std::string name =
      file.path.substr(std::min<std::size_t>(dataset.root_length, file.path.size()));
  if (!data::stays_inside(name)) bad_input("{} would be written outside its folder", quote(name));
  Path path = folder / name;
  fs::create_directories(S_ISDIR(file.mode) ? path : path.parent_path());
  return path;
}

void unpack_files(blocks::DatasetReader& reader, const Path& folder) {
  const data::Index& index = reader.index();
  const std::int64_t files = index.summary().files;
  std::atomic<std::int64_t> next = 0;
  std::mutex mutex;
  std::vector<std::pair<Path, std::string>> links;
  const auto unpack_next = [&] {
    const std::int64_t number = next++;
    if (number >= files) return false;
    const data::SourceFile file = index.file(number);
    const Path path = place_for(file, index.summary(), folder);
    if (S_ISLNK(file.mode)) {
      const std::lock_guard lock(mutex);
      links.emplace_back(path, file.link_target);
    } else if (S_ISREG(file.mode)) {
      const NewFile made(path, (file.mode & S_IXUSR) != 0);
      for (std::int64_t slice = file.slices.begin; slice < file.slices.end; ++slice)
        made.write(reader.read(slice));
    }
    return true;
  };
  const process::StatusLine line;
  run_in_parallel(reader.is_in_store() ? kThreadsForStore : useful_threads(), unpack_next,
                  [&] { line.draw("writing " + process::progress_bar(next, files)); });
  // Last, so that nothing is written through one. If one is above another, its place is taken.
  for (const auto& [path, target] : links) {
    if (symlink(target.c_str(), path.c_str()) != 0) process::fail_on("make the link", path);
  }
}

/// One for each block that has rows. Returns how many.
std::int64_t write_parts(blocks::DatasetReader& reader, const Path& folder) {
  const data::Index& index = reader.index();
  const data::Summary& dataset = index.summary();
  const shards::Order order(index, std::nullopt);
  const std::string_view extension =
      dataset.format == data::Format::lines ? "txt" : name_of(dataset.format);
  // Wide enough for the names to sort in order.
  const std::size_t digits =
      dataset.slices == 0 ? 0 : std::to_string(index.slice(dataset.slices - 1).block).size();
  const process::StatusLine line;
  std::int64_t parts = 0;
  for (std::int64_t first = 0, end = 0; first < dataset.slices; first = end) {
    while (end < dataset.slices && index.slice(end).block == index.slice(first).block) ++end;
    const Span rows{index.rows_before(first), index.rows_before(end)};
    if (rows.begin == rows.end) continue;
    const NewFile part(folder / fmt::format("part-{:0{}}.{}", parts++,
                                            std::max<std::size_t>(digits, 5), extension),
                       false);
    write_as_file(reader, order, {rows}, [&](std::string_view bytes) { part.write(bytes); });
    line.draw("writing " + process::progress_bar(end, dataset.slices));
  }
  return parts;
}

void empty_out(const Path& folder) {
  for (const auto& entry : fs::directory_iterator(folder)) fs::remove_all(entry.path());
}

/// The ranks of a job on one node share the folder, and the first to come fills it.
void unpack_once(const Invocation& invocation, const std::string& name, const Path& folder,
                 const Path& mark) {
  const Path lock_path = mark.native() + ".lock";
  const Descriptor lock = process::open_file(lock_path, O_RDWR | O_CREAT);
  if (!lock || flock(lock.get(), LOCK_EX) != 0) process::fail_on("lock", lock_path);
  if (exists(mark)) return;
  empty_out(folder);
  blocks::HeadLink head(invocation.locator());
  blocks::DatasetReader reader(head, key_of(fetch_dataset(head, name)));
  try {
    unpack_files(reader, folder);
    const NewFile made(mark, false);
  } catch (...) {
    // If it has filled the disk, that is not to look like the node's fault.
    empty_out(folder);
    throw;
  }
}

}  // namespace

int export_dataset(const Invocation& invocation) {
  if (invocation.operands().size() != 2) bad_input("give the dataset's name, and then a folder");
  const Path folder = invocation.operands().back();
  blocks::HeadLink head(invocation.locator());
  const DatasetView dataset = fetch_dataset(head, invocation.operands().front());
  const bool existed = exists(folder);
  if (existed && (!is_directory(folder) || !is_empty(folder))) {
    bad_input("{} is there already, and is not an empty folder; choose another",
              printable(folder.native()));
  }
  if (std::error_code error; !existed && !create_directories(folder, error)) {
    fail(ErrorCode::failed, "cannot make the folder {}: {}", quote(folder.native()),
         error.message());
  }
  std::int64_t files = dataset.files;
  try {
    blocks::DatasetReader reader(head, key_of(dataset));
    const data::Format format = reader.index().summary().format;
    if (has_whole_files(format) || format == data::Format::parquet) {
      unpack_files(reader, folder);
    } else {
      files = write_parts(reader, folder);
    }
  } catch (...) {
    empty_out(folder);
    if (!existed) remove(folder);
    throw;
  }
  print(invocation.wants_json()
            ? fmt::format("{{\"name\":\"{}\",\"rows\":{},\"files\":{}}}\n", dataset.name,
                          dataset.rows, files)
            : fmt::format("wrote {} to {} in {}\n", count_of(dataset.rows, "row"),
                          count_of(files, "file"), printable(folder.native())));
  return 0;
}

int enter_snapshot(const Invocation& invocation) {
  const wire::Keys keys(invocation.options().root(),
                        {"name", "folder", "mark", "cwd", "complaint"});
  const auto text = [&](const std::string& key) {
    return keys.require(key, "the agent gives it").text();
  };
  const std::vector<std::string>& command = invocation.operands();
  const auto give_up = [&](int code, const std::string& why) {
    note(why);
    const Descriptor file = process::open_file(text("complaint"), O_WRONLY | O_CREAT | O_TRUNC);
    process::write_all(file.get(), why);
    return code;
  };
  try {
    unpack_once(invocation, text("name"), text("folder"), text("mark"));
    if (chdir(text("cwd").c_str()) != 0) process::fail_on("enter the directory", text("cwd"));
  } catch (const std::exception& error) {
    return give_up(process::kCannotRun, error.what());
  }
  process::become(command.at(0), command);
  const int why = errno;
  return give_up(why == ENOENT ? process::kNotFound : process::kCannotRun,
                 fmt::format("cannot run {}: {}", quote(command.front()), std::strerror(why)));
}

}  // namespace schedd::helper
