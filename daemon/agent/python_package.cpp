#include "agent/python_package.h"

#include <fcntl.h>

#include <initializer_list>
#include <utility>

namespace schedd::agent {
namespace {

/// Each file's name and content. The build makes the list from lib/python/schedd.
const std::initializer_list<std::pair<const char*, std::string_view>> kFiles{
#include "python_files.inc"
};

}  // namespace

void unpack_python_package(const process::Path& folder) {
  const process::Path package = folder / "schedd";
  process::make_private_directory(package);
  for (const auto& [name, content] : kFiles) {
    const process::Path path = package / name;
    if (process::read_file(path) == content) continue;
    // Tasks may be importing it meanwhile. It is not flushed, since each start checks it.
    const process::Path draft = package / ".draft";
    const process::Descriptor file = process::open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    if (!file || !process::write_all(file.get(), content) ||
        std::rename(draft.c_str(), path.c_str()) != 0) {
      process::fail_on("write", path);
    }
  }
}

}  // namespace schedd::agent
