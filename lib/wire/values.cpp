#include "wire/values.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "model/limits.h"

namespace schedd::wire {
namespace {

void append(std::string& out, const Json& json, std::size_t depth) {
  if (json.is_binary()) {
    out.append(json.get_binary().begin(), json.get_binary().end());
    return;
  }
  if (!json.is_structured()) {
    out += dump(json);
    return;
  }
  if (depth == limits::kValueDepth) {
    bad_input("a value is nested too deeply; the limit is {} levels", limits::kValueDepth);
  }
  out += json.is_object() ? '{' : '[';
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (item != json.begin()) out += ',';
    if (json.is_object()) out += dump(item.key()) + ':';
    append(out, item.value(), depth + 1);
  }
  out += json.is_object() ? '}' : ']';
}

/// The length of the string that `json` starts with, or of all that is left if it is not closed.
std::size_t string_length(std::string_view json) {
  std::size_t at = 1;
  while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
  return std::min(at + 1, json.size());
}

}  // namespace

Value value_of(const Json& json) {
  if (json.is_string()) return {json.get<std::string>()};
  Value value{.literal = true};
  append(value.text, json, 0);
  return value;
}

std::string quote_non_finite(std::string_view json) {
  std::string quoted;
  while (!json.empty()) {
    const std::size_t word = std::min(json.find_first_of("\",:[]{} \t\r\n"), json.size());
    const std::size_t length =
        json.front() == '"' ? string_length(json) : std::max<std::size_t>(word, 1);
    if (const auto name = non_finite_name(json.substr(0, length))) {
      quoted += fmt::format("\"{}\"", *name);
    } else {
      quoted += json.substr(0, length);
    }
    json.remove_prefix(length);
  }
  return quoted;
}

void check_results(const Values& values, std::size_t most_bytes) {
  for (const auto& [key, value] : values) {
    if (!key.empty() && key.size() <= limits::kTextLength) continue;
    bad_input("the key {} is not 1 to {} bytes long", quote(key), limits::kTextLength);
  }
  if (values.size() > limits::kResultKeys || size_of(values) > most_bytes) {
    bad_input(
        "{} of {} bytes are over the limit of {} keys and {} bytes; keep large data in a file",
        count_of(values.size(), "key"), size_of(values), limits::kResultKeys, most_bytes);
  }
}

}  // namespace schedd::wire
