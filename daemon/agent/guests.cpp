#include "agent/guests.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "agent/python_package.h"
#include "model/store_names.h"
#include "process/folders.h"
#include "process/self.h"
#include "process/users_folder.h"

namespace schedd::agent {
namespace {

namespace fs = std::filesystem;
using process::entries_of;
using process::Path;

/// Looking a user up may take a trip to a directory server. A task's ids are its keeper's to find.
constexpr Duration kRemembered = std::chrono::minutes(1);
constexpr const char* kWork = "work";
constexpr const char* kPrograms = "bin";
constexpr const char* kDataProgram = "schedd-data";
constexpr mode_t kRunnableByAll = 0755;

/// In one step, since tasks of an earlier agent may be running the old one.
void copy_program(const Path& from, const Path& to) {
  const Path draft = to.native() + ".new";
  std::error_code error;
  copy_file(from, draft, fs::copy_options::overwrite_existing, error);
  if (error) errno = error.value();
  if (error || chmod(draft.c_str(), kRunnableByAll) != 0 || rename(draft.c_str(), to.c_str()) != 0)
    process::fail_on("write", to);
}

Environment environment_of(const process::Account& account, const Path& own, Environment env) {
  for (const char* name : {"TMPDIR", "SCHEDD_COPIES_DIR"}) env.erase(name);
  // The agent's credentials are not theirs.
  std::erase_if(env, [](const auto& variable) {
    const std::string& name = variable.first;
    return name.starts_with(kStoreVariablePrefix) && !locates_store(name) &&
           name != "AWS_CA_BUNDLE";
  });
  env["HOME"] = account.home;
  env["USER"] = env["LOGNAME"] = account.name;
  env["SHELL"] = account.shell;
  env["SCHEDD_CACHE_DIR"] = own;
  env[kScratchVariable] = own / process::kUsersScratch;
  return env;
}

}  // namespace

Guests::Guests(net::Loop& loop, Path users_folder, const Environment& inherited,
               WorkFolders::AskInUse ask)
    : loop_(loop), folder_(std::move(users_folder)), inherited_(inherited), ask_(std::move(ask)) {
  if (process::is_users_folder(folder_)) open_work_folders();
}

void Guests::open_work_folders() {
  if (!work_folders_) work_folders_.emplace(loop_, folder_ / kWork, ask_);
}

void Guests::prepare(const RankKey& key, Launch& launch, const Folder& folder,
                     const client::Head& head) {
  const Guest& guest = known_.at(launch.unix_user.value());
  complete(launch, key, guest.surroundings, folder, head);
  if (!launch.upload) return;
  const Path helper = guest.surroundings.env.at(kDataProgramVariable);
  work_folders_.value().prepare(key, launch, helper, guest.account);
}

void Guests::explain(const RankKey& key, Ending& ending) {
  if (work_folders_) work_folders_->explain(key, ending);
}

bool Guests::knows(const std::string& name) const {
  const auto known = known_.find(name);
  return known != known_.end() &&
         process::steady_clock() - known->second.looked_up_at < kRemembered;
}

void Guests::welcome(const process::Account& account) {
  Guest guest;
  guest.account = account;
  guest.looked_up_at = process::steady_clock();
  const Path own = process::make_folder_of(guest.account, folder_);
  for (const char* part : {kWork, kTokensFolder}) process::make_passable_directory(folder_ / part);
  open_work_folders();
  Surroundings& surroundings = guest.surroundings;
  surroundings.env = environment_of(guest.account, own, inherited_);
  // Their own copy, beside which Python may keep what it has compiled.
  surroundings.python_path = own / "python";

  bool sees_programs = false;
  {
    const process::ActingAs acting(guest.account);
    unpack_python_package(surroundings.python_path);
    sees_programs = process::may_access(inherited_.at(kDataProgramVariable), X_OK);
  }
  if (!sees_programs) {
    surroundings.programs = copy_programs();
    surroundings.env[kDataProgramVariable] = surroundings.programs / kDataProgram;
  }
  known_[account.name] = std::move(guest);
}

Path Guests::copy_programs() {
  Path copies = folder_ / kPrograms;
  if (has_copied_programs_ && access((copies / kDataProgram).c_str(), F_OK) == 0) return copies;
  process::make_passable_directory(copies);
  for (const char* name : {"schedctl", kDataProgram}) {
    const Path original = Path(inherited_.at(kDataProgramVariable)).replace_filename(name);
    if (access(original.c_str(), F_OK) == 0) copy_program(original, copies / name);
  }
  has_copied_programs_ = true;
  return copies;
}

bool Guests::has_blocks() const {
  return std::ranges::any_of(process::folders_of_users(folder_), [](const Path& own) {
    const process::ActingAs acting(process::other_owner_of(own));
    return !entries_of(own / process::kUsersScratch).empty();
  });
}

void Guests::clear() {
  if (!process::is_users_folder(folder_)) return;
  work_folders_.reset();
  known_.clear();
  // One by one, so that each of a user's is emptied with their rights.
  for (const Path& own : process::folders_of_users(folder_)) process::remove_tree(own);
  for (const Path& unpacked : entries_of(folder_ / kWork)) process::remove_tree(unpacked);
  for (const char* part : {kPrograms, kTokensFolder}) process::remove_tree(folder_ / part);
  rmdir((folder_ / kWork).c_str());
  rmdir(folder_.c_str());
}

}  // namespace schedd::agent
