#include "data/path_patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <clocale>

#include "base/text.h"

namespace schedd::data {
namespace {

bool is_stars(std::string_view part) {
  return part.size() >= 2 && part.find_first_not_of('*') == std::string_view::npos;
}

/// To git such a pattern matches nothing, and to fnmatch itself.
bool has_open_bracket(std::string_view pattern) {
  for (std::size_t at = 0; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
    if (pattern[at] == '[' && pattern.find(']', at + 2) == std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

bool matches_glob(std::string_view pattern, std::string_view path) {
  const std::vector<std::string_view> parts = split(pattern, '/');
  const std::vector<std::string_view> names = split(path, '/');
  // Whether the parts so far match the first so many names.
  std::vector<bool> reached(names.size() + 1);
  reached[0] = true;
  for (const std::string_view& part : parts) {
    // At the end it means everything inside a folder, and not the folder itself.
    const bool may_be_empty = is_stars(part) && &part != &parts.back();
    std::vector<bool> next(reached.size());
    next[0] = may_be_empty && reached[0];
    for (std::size_t count = 1; count < next.size(); ++count) {
      if (is_stars(part)) {
        next[count] = reached[count - 1] || next[count - 1] || (may_be_empty && reached[count]);
      } else if (reached[count - 1]) {
        next[count] =
            fnmatch(std::string(part).c_str(), std::string(names[count - 1]).c_str(), 0) == 0;
      }
    }
    reached = std::move(next);
  }
  return reached.back();
}

void IgnoreRules::add(const std::string& folder, std::string_view content) {
  if (content.starts_with(kByteOrderMark)) content.remove_prefix(kByteOrderMark.size());
  for (std::string_view line : split(content, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    while (line.ends_with(' ') && !line.ends_with("\\ ")) line.remove_suffix(1);
    if (line.starts_with('#')) continue;
    Rule rule{.folder = folder,
              .is_exception = line.starts_with('!'),
              .is_for_folders = line.ends_with('/')};
    if (rule.is_exception) line.remove_prefix(1);
    if (rule.is_for_folders) line.remove_suffix(1);
    if (line.empty() || has_open_bracket(line)) continue;
    rule.pattern = line.find('/') == std::string_view::npos ? "**/" : "";
    rule.pattern += line.substr(line.starts_with('/') ? 1 : 0);
    rules_.push_back(std::move(rule));
  }
}

bool IgnoreRules::ignores(std::string_view path, bool is_folder) const {
  // Git's `?` is one byte, whatever the locale.
  static locale_t bytewise = newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t before = uselocale(bytewise);
  const auto last = std::find_if(rules_.rbegin(), rules_.rend(), [&](const Rule& rule) {
    return (is_folder || !rule.is_for_folders) && path.starts_with(rule.folder) &&
           matches_glob(rule.pattern, path.substr(rule.folder.size()));
  });
  uselocale(before);
  return last != rules_.rend() && !last->is_exception;
}

}  // namespace schedd::data
