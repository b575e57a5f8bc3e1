#include <sqlite3.h>

#include <memory>

#include "bare/bare.h"
#include "base/error.h"

namespace schedd::bare {

void commit_many(const std::string& path, std::int64_t count) {
  sqlite3* opened = nullptr;
  sqlite3_open(path.c_str(), &opened);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database(opened, sqlite3_close);
  const auto execute = [&](const char* sql) {
    if (sqlite3_exec(opened, sql, nullptr, nullptr, nullptr) == SQLITE_OK) return;
    fail(ErrorCode::failed, "{}: {}", path, sqlite3_errmsg(opened));
  };
  execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (text)");
  for (std::int64_t done = 0; done < count; ++done) execute("INSERT INTO rows VALUES ('row')");
}

}  // namespace schedd::bare
