// What libFuzzer calls. FUZZ_TARGET names the target; without it, the program lists them. With
// FUZZ_PREPARE, it writes the target's seeds and dictionary into that folder instead of fuzzing.

#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "base/text.h"
#include "process/files.h"
#include "process/self.h"

namespace schedd::fuzz {
namespace {

std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& some :
       {value_targets(), spec_targets(), record_targets(), protocol_targets(), store_targets()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

Target chosen_target() {
  const std::optional<std::string> name = process::variable("FUZZ_TARGET");
  Texts names;
  for (const Target& target : all_targets()) {
    if (target.name == name) return target;
    names.push_back(target.name);
  }
  if (name) {
    fmt::print(stderr, "{} is not a target; {}\n", quote(*name), suggest(*name, names));
  } else {
    fmt::print("{}\n", join(names, "\n"));
  }
  std::exit(name ? 2 : 0);
}

void prepare(const Target& target, const process::Path& folder) {
  process::make_private_directory(folder / "corpus");
  for (std::size_t check = 0; check < target.checks.size(); ++check) {
    int number = 0;
    for (const std::string& seed : target.checks[check].seeds) {
      process::replace_file(folder / "corpus" / fmt::format("seed-{}-{}", check, ++number),
                            static_cast<char>(check) + seed);
    }
  }
  std::string dictionary;
  for (const std::string& word : target.dictionary) {
    dictionary += '"';
    for (const char byte : word) dictionary += "\\x" + to_hex({&byte, 1});
    dictionary += "\"\n";
  }
  process::replace_file(folder / "dictionary", dictionary);
}

const Target& target() {
  static const Target chosen = chosen_target();
  return chosen;
}

}  // namespace

void require(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "ERROR: this does not hold: {}\n", printable(what));
  std::abort();
}

void check_refusal(const Error& error) {
  const std::string message = error.what();
  require(!message.empty() && printable(message) == message, "this is printable: " + message);
}

std::string file_with(std::string_view content) {
  static const process::Descriptor file(memfd_create("input", 0));
  require(ftruncate(file.get(), 0) == 0 &&
              pwrite(file.get(), content.data(), content.size(), 0) == std::ssize(content),
          "a file in memory can be written");
  return fmt::format("/proc/self/fd/{}", file.get());
}

}  // namespace schedd::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const schedd::fuzz::Target& target = schedd::fuzz::target();
  if (const auto folder = schedd::process::variable("FUZZ_PREPARE")) {
    schedd::fuzz::prepare(target, *folder);
    std::exit(0);
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  if (size == 0) return 0;
  const auto& checks = schedd::fuzz::target().checks;
  checks[bytes[0] % checks.size()].run({reinterpret_cast<const char*>(bytes + 1), size - 1});
  return 0;
}
