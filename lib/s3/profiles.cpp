#include "s3/profiles.h"

#include "base/error.h"
#include "base/text.h"
#include "wire/encoding.h"

namespace schedd::s3 {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

std::string profile_in(std::string_view heading) {
  const std::string_view name = trim(heading.substr(1, heading.find(']') - 1));
  const auto words = split_once(name, ' ');
  std::string_view own = words && lower(words->first) == "profile" ? trim(words->second) : name;
  if (own.size() > 2 && own.starts_with('"') && own.ends_with('"'))
    own = own.substr(1, own.size() - 2);
  return lower(own) == "default" ? "default" : std::string(own);
}

/// Less a comment after it, and quotes around it. A command may have either as part of itself.
std::string_view value_in(std::string_view text, std::string_view key) {
  if (key == "credential_process") return trim(text);
  for (const char* mark : {" #", " ;", "\t#", "\t;"}) text = text.substr(0, text.find(mark));
  text = trim(text);
  const bool is_quoted = text.size() >= 2 && text.front() == text.back() &&
                         (text.front() == '"' || text.front() == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

std::map<std::string, Profile> parse_profiles(const std::string& file, std::string_view content) {
  const std::string text =
      replace_all(replace_all(wire::to_utf8(file, content), "\r\n", "\n"), "\r", "\n");
  std::map<std::string, Profile> profiles;
  Profile* profile = nullptr;
  // The last key that had no value, and how far it was indented.
  std::string parent;
  std::size_t parent_indent = 0;
  int number = 0;
  for (const std::string_view raw : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[') && line.find(']') != kNowhere) {
      profile = &profiles[profile_in(line)];
      parent.clear();
      continue;
    }
    const std::size_t separator = line.find_first_of("=:");
    if (profile == nullptr || separator == kNowhere) {
      bad_input("{}:{}: expected {}", printable(file), number,
                profile == nullptr ? "a heading such as [default]" : "NAME = VALUE");
    }
    const std::string key = lower(trim(line.substr(0, separator)));
    const std::string_view value = value_in(line.substr(separator + 1), key);
    const std::size_t indent = line.data() - raw.data();
    if (!parent.empty() && indent > parent_indent) {
      (*profile)[fmt::format("{}.{}", parent, key)] = value;
      continue;
    }
    parent = value.empty() ? key : "";
    parent_indent = indent;
    if (!value.empty()) (*profile)[key] = value;
  }
  return profiles;
}

}  // namespace schedd::s3
