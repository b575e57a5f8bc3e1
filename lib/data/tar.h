#pragma once

#include <string>
#include <string_view>
#include <vector>

// WebDataset: a tar archive in which neighbouring files with one name, up to its first dot, are a
// sample.
namespace schedd::data {

inline constexpr std::size_t kTarBlock = 512;

struct TarMember {
  std::string key;
  std::string extension;
  std::string_view content;
  /// Where it ends in the archive, padding included.
  std::size_t end = 0;
};

/// The members that belong to samples: not folders, hidden files or those without an extension.
/// `archive` starts at a header. Unless `is_all`, more follows, and reading stops without complaint
/// where it can go no further; otherwise that is a BadRecord.
std::vector<TarMember> read_tar(std::string_view archive, bool is_all);

/// What ends an archive.
std::string tar_trailer();
/// Throws BadRecord unless these last bytes of an archive, from a header on, have its end mark.
void check_tar_ending(std::string_view archive);

/// Whether a name from an archive or an upload stays inside the folder that it is unpacked in.
bool stays_inside(std::string_view name);

}  // namespace schedd::data
