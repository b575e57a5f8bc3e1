#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/messages.h"
#include "process/files.h"

namespace schedd::agent {

/// A node's own files, in `STATE/nodes/HOST/NAME`, locked for as long as this object lives.
/// The host is in the path because machines may share a home directory.
class Folder {
 public:
  Folder(const process::Path& state_directory, const std::string& name);

  const process::Path& path() const { return path_; }
  /// Random, and the same for every agent that starts here.
  const std::string& identity() const { return identity_; }

  process::Path journal_of(const RankKey& key) const;
  process::Path log_of(const RankKey& key, LogStream stream) const;
  /// Where the worker with this mark finds the token of its task.
  process::Path token_file_of(const std::string& mark) const { return path_ / "tokens" / mark; }
  /// Has the `schedd` package in it.
  process::Path python_path() const { return path_ / "python"; }
  /// Has the uploads that this node keeps.
  process::Path copies_path() const { return path_ / "copies"; }
  /// The ranks that have a journal.
  std::vector<RankKey> journalled() const;
  /// The marks of the workers that have a token file, and so may still be alive.
  std::set<std::string> worker_marks() const;

 private:
  process::Path path_;
  process::PidLock lock_;
  std::string identity_;
};

}  // namespace schedd::agent
