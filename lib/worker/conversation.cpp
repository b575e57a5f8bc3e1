#include "worker/conversation.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "model/limits.h"
#include "wire/values.h"

namespace schedd::worker {
namespace {

using wire::Json;

/// Null if the key is missing or null.
const Json* member(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

std::string text_of(const Json& json) {
  return wire::value_of(json).text;
}

void read_errors(const Json& errors, std::vector<Result>& results) {
  if (!errors.is_object()) bad_input("its 'errors' is not an object such as {{\"0\": \"why\"}}");
  for (const auto& [key, why] : errors.items()) {
    const std::int64_t position = to_integer(key).value_or(-1);
    if (position < 0 || position >= std::ssize(results)) {
      bad_input("its 'errors' has the key {}, but the items are 0 to {}", quote(key),
                results.size() - 1);
    }
    results[position].error = text_of(why);
  }
}

std::vector<Result> read_results(const Json& message, std::size_t items) {
  if (const Json* error = member(message, "error")) return {items, Result{text_of(*error)}};
  std::vector<Result> results(items);
  if (const Json* errors = member(message, "errors")) read_errors(*errors, results);
  const Json* list = member(message, "results");
  if (list == nullptr &&
      std::ranges::all_of(results, [](const auto& r) { return r.error.has_value(); })) {
    return results;
  }
  if (list == nullptr || !list->is_array())
    bad_input("it has no list of 'results', and no 'error'");
  if (list->size() != items) {
    bad_input("it has {} for {}", count_of(list->size(), "result"), count_of(items, "item"));
  }
  for (std::size_t i = 0; i < items; ++i) {
    const Json& result = (*list)[i];
    results[i].json = result.is_string() ? wire::dump(result) : text_of(result);
  }
  return results;
}

}  // namespace

Conversation::Request Conversation::ask(const std::vector<std::string>& items) {
  open_[++last_id_] = items.size();
  return {last_id_, fmt::format("{{\"id\": {}, \"items\": [{}]}}\n", last_id_, join(items, ", "))};
}

void Conversation::receive(std::string_view bytes) {
  received_ += bytes;
}

std::optional<Reply> Conversation::next_reply() {
  while (true) {
    const std::size_t end = received_.find('\n', scanned_);
    if (std::min(end, received_.size()) > limits::kWorkerLineBytes) {
      bad_input("the worker wrote a line longer than the limit of {} bytes",
                limits::kWorkerLineBytes);
    }
    scanned_ = end == std::string::npos ? received_.size() : 0;
    if (end == std::string::npos) return std::nullopt;
    const std::string line(trim(std::string_view(received_).substr(0, end)));
    received_.erase(0, end + 1);
    try {
      if (auto reply = line.empty() ? std::nullopt : read_message(line)) return reply;
    } catch (const Error& error) {
      bad_input("the worker wrote {} on its socket: {}", quote(line), error.what());
    }
  }
}

std::optional<Reply> Conversation::read_message(std::string_view line) {
  const Json message = wire::parse_json(wire::quote_non_finite(line));
  if (!message.is_object()) bad_input("a message must be a JSON object");
  if (!ready_) {
    const Json* ready = member(message, "ready");
    if (ready == nullptr || *ready != true)
      bad_input("its first message must be {{\"ready\": true}}");
    ready_ = true;
    return std::nullopt;
  }
  const Json* id = member(message, "id");
  if (id == nullptr || !id->is_number_integer()) bad_input("it lacks the 'id' of the request");
  const auto request = open_.extract(id->get<std::int64_t>());
  if (request.empty()) bad_input("no request with that 'id' is open");
  return Reply{request.key(), read_results(message, request.mapped())};
}

Values trial_results(std::string_view json) {
  const Json result = wire::parse_json(json);
  Values values;
  if (result.is_object()) {
    for (const auto& [key, value] : result.items()) values[key] = wire::value_of(value);
  } else if (!result.is_null()) {
    values["result"] = wire::value_of(result);
  }
  wire::check_results(values, limits::kResultBytes);
  return values;
}

}  // namespace schedd::worker
