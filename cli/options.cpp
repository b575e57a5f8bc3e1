#include "cli/options.h"

#include "cli/output.h"
#include "model/limits.h"

namespace schedd::cli {
namespace {

template <typename Read>
auto read_flag(const Arguments& arguments, const std::string& name, Read read)
    -> std::optional<std::invoke_result_t<Read, wire::Field>> {
  if (!arguments.has(name)) return std::nullopt;
  wire::Document document;
  document.set("value", *arguments.value(name), "--" + name);
  return read(*wire::Keys(document.root(), {"value"})["value"]);
}

}  // namespace

std::optional<process::Path> named_access_file(const Arguments& arguments) {
  const auto directory = arguments.value("state-dir");
  if (!directory || arguments.has("access")) return arguments.value("access");
  return process::Path(*directory) / kClientFile;
}

client::Locator locator_of(const Arguments& arguments) {
  return {named_access_file(arguments), client::default_state_directory() / kClientFile};
}

std::optional<Duration> duration_flag(const Arguments& arguments, const std::string& name) {
  return read_flag(arguments, name, [](const wire::Field& field) { return field.duration(); });
}

std::optional<int> integer_flag(const Arguments& arguments, const std::string& name, int least,
                                int most) {
  return read_flag(arguments, name, [&](const wire::Field& field) {
    return static_cast<int>(field.integer(least, most));
  });
}

std::optional<std::int64_t> index_flag(const Arguments& arguments, const std::string& name) {
  return read_flag(arguments, name,
                   [](const wire::Field& field) { return field.integer(0, limits::kTaskIndex); });
}

flags::Flag max_staging_flag() {
  return {"max-staging", "N", "Let the pool have at most N groups waiting for room (1000)"};
}

flags::Flag removal_delay_flag() {
  return {"removal-delay", "DURATION",
          "Keep the pool's idle groups, and their workers, this long (2s)"};
}

flags::Flag strategy_flag() {
  return {"strategy", "STRATEGY", "PACK (default), SPREAD, STRICT_PACK or STRICT_SPREAD"};
}

flags::Flag select_flag() {
  return {"select", "EXPR", "Use nodes where k=v, k!=v, 'k in (a,b)' or 'k notin (a,b)'", true};
}

flags::Flag timeout_flag() {
  return {"timeout", "DURATION", "Stop waiting after this long, and exit with 124"};
}

bool wants_to_wait(const Arguments& arguments) {
  return duration_flag(arguments, "timeout") || arguments.has("wait");
}

void prepare_to_wait(client::Client& client, const Arguments& arguments) {
  if (const auto timeout = duration_flag(arguments, "timeout")) client.set_timeout(*timeout);
  client.keep_trying(note);
}

client::Call waiting_call(const client::Client& client, const std::string& path,
                          const std::string& query) {
  const Duration wait = client.next_wait();
  return {.target = fmt::format("{}?wait={}{}", path, format_duration(wait), query),
          .held_for = wait};
}

}  // namespace schedd::cli
