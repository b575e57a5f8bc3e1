#pragma once

#include <optional>

#include "cli/commands.h"
#include "flags/documents.h"

// Flags that many commands share.
namespace schedd::cli {

/// The one that `--access` or `--state-dir` names.
std::optional<process::Path> named_access_file(const Arguments& arguments);
client::Locator locator_of(const Arguments& arguments);

std::optional<Duration> duration_flag(const Arguments& arguments, const std::string& name);
std::optional<int> integer_flag(const Arguments& arguments, const std::string& name, int least,
                                int most);

/// A whole number from 0.
std::optional<std::int64_t> index_flag(const Arguments& arguments, const std::string& name);

flags::Flag max_staging_flag();
flags::Flag removal_delay_flag();
flags::Flag strategy_flag();
flags::Flag select_flag();
flags::Flag timeout_flag();
/// Whether `--wait` or `--timeout` was given. Refuses a bad timeout, so call it before acting.
bool wants_to_wait(const Arguments& arguments);
/// Makes the client outlast restarts of the head, and keep to `--timeout`.
void prepare_to_wait(client::Client& client, const Arguments& arguments);
/// A call that asks the head to hold its answer. `query` is empty or starts with `&`.
client::Call waiting_call(const client::Client& client, const std::string& path,
                          const std::string& query = "");

}  // namespace schedd::cli
