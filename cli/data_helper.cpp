#include "cli/data_helper.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/options.h"
#include "process/self.h"
#include "process/spawn.h"

namespace schedd::cli {
namespace {

process::Path helper_path() {
  return process::own_executable().replace_filename("schedd-data");
}

}  // namespace

void hand_over(const std::string& verb, const Arguments& arguments) {
  std::vector<std::string> words{"schedctl", verb};
  if (const auto file = named_access_file(arguments)) words.push_back("--access=" + file->native());
  for (const auto& [flag, values] : arguments.flags) {
    if (flag != "access" && flag != "state-dir")
      words.push_back(fmt::format("--{}={}", flag, values.back()));
  }
  words.emplace_back("--");
  words.insert(words.end(), arguments.operands.begin(), arguments.operands.end());
  process::become(helper_path(), words);
  process::fail_on("run schedd's helper", helper_path());
}

Arguments for_helper(const Arguments& arguments, std::string operand) {
  Arguments passed{.operands = {std::move(operand)}};
  for (const char* flag : {"access", "state-dir", "json"}) {
    if (arguments.has(flag)) passed.flags[flag] = arguments.flags.at(flag);
  }
  return passed;
}

std::string upload_folder(const Arguments& arguments, const std::string& folder) {
  auto [ours, theirs] = process::socket_pair(helper_path());
  // Not spawn(), whose new session would put the helper beyond Ctrl-C.
  const pid_t child = fork();
  if (child < 0) process::fail_on("run schedd's helper", helper_path());
  if (child == 0) {
    dup2(theirs.get(), STDOUT_FILENO);
    hand_over("snapshot", for_helper(arguments, folder));
  }
  theirs = process::Descriptor();
  std::string name;
  for (char byte = 0; read(ours.get(), &byte, 1) == 1;) name += byte;
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0) std::exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
  return std::string(trim(name));
}

}  // namespace schedd::cli
