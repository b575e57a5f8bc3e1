#include "client/user_file.h"

#include <cstring>

#include "base/text.h"
#include "model/limits.h"
#include "process/files.h"

namespace schedd::client {

std::string read_user_bytes(const std::string& path, std::size_t limit) {
  auto content = process::read_file(path == "-" ? "/dev/stdin" : path, limit + 1);
  if (!content) {
    const char* why = std::strerror(errno);
    bad_input("cannot read {}: {}", quote(path), why);
  }
  return std::move(*content);
}

wire::Document read_user_file(const std::string& path) {
  return wire::Document::from_file(path == "-" ? "stdin" : path,
                                   read_user_bytes(path, limits::kDocumentBytes));
}

}  // namespace schedd::client
