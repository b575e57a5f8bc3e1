#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace schedd::process {

using Path = std::filesystem::path;

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

/// Throws an Error that says "cannot <action> <path>" and why, from errno.
[[noreturn]] void fail_on(std::string_view action, const Path& path);

/// Opens with close-on-exec. On failure the result is empty and errno says why.
Descriptor open_file(const Path& path, int flags, unsigned mode = 0600);
/// Up to `most` bytes of the file. On failure errno says why.
std::optional<std::string> read_file(const Path& path, std::size_t most = std::size_t{1} << 24);
bool write_all(int descriptor, std::string_view bytes);
/// Fills `bytes` from `offset`, and returns how many there were. On failure errno says why.
std::optional<std::size_t> read_at(int descriptor, std::int64_t offset, std::span<char> bytes);
/// Makes what is in a folder's list of names survive a power cut.
void flush_directory(const Path& path);
/// Replaces the file, readable by its owner alone, in one step that survives a power cut.
void replace_file(const Path& path, std::string_view content);
/// Makes the directory, for its owner alone, and any missing parents.
void make_private_directory(const Path& path);

/// A lock on a file that holds this process's id for as long as the lock lasts.
class PidLock {
 public:
  explicit PidLock(const Path& path);
  PidLock(PidLock&&) noexcept = default;
  ~PidLock();

  /// False if another process holds it.
  explicit operator bool() const { return static_cast<bool>(file_); }

 private:
  Descriptor file_;
};

}  // namespace schedd::process
