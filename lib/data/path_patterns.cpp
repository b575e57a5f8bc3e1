#include "data/path_patterns.h"

#include <fnmatch.h>

#include "base/text.h"

namespace schedd::data {

bool matches_glob(std::string_view pattern, std::string_view path) {
  const std::vector<std::string_view> parts = split(pattern, '/');
  const std::vector<std::string_view> names = split(path, '/');
  // Whether the parts so far match the first so many names.
  std::vector<bool> reached(names.size() + 1);
  reached[0] = true;
  for (const std::string_view& part : parts) {
    // At the end it means everything inside a folder, and not the folder itself.
    const bool may_be_empty = part == "**" && &part != &parts.back();
    std::vector<bool> next(reached.size());
    next[0] = may_be_empty && reached[0];
    for (std::size_t count = 1; count < next.size(); ++count) {
      if (part == "**") {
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
    if (line.empty()) continue;
    rule.pattern = line.find('/') == std::string_view::npos ? "**/" : "";
    rule.pattern += line.substr(line.starts_with('/') ? 1 : 0);
    rules_.push_back(std::move(rule));
  }
}

bool IgnoreRules::ignores(std::string_view path, bool is_folder) const {
  for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
    if ((rule->is_for_folders && !is_folder) || !path.starts_with(rule->folder)) continue;
    if (matches_glob(rule->pattern, path.substr(rule->folder.size()))) return !rule->is_exception;
  }
  return false;
}

}  // namespace schedd::data
