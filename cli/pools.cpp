#include "cli/options.h"
#include "cli/output.h"
#include "model/names.h"
#include "wire/requests.h"

namespace schedd::cli {
namespace {

std::vector<flags::Flag> setting_flags() {
  return {max_staging_flag(),
          removal_delay_flag(),
          {"max-parallel", "N", "Run at most N of its tasks at once; 0 for no limit"}};
}

std::string pool_path(const Arguments& arguments) {
  check_name(arguments.operands.front());
  return "/v1/pools/" + arguments.operands.front();
}

Row counts_of(const PoolView& pool) {
  Row counts;
  for (const char* state : {"staging", "ready", "in_use", "cached", "retiring"}) {
    counts.push_back(std::to_string(pool.groups.contains(state) ? pool.groups.at(state) : 0));
  }
  return counts;
}

int print_pool(const Arguments& arguments, const PoolView& pool) {
  if (print_json(arguments, pool)) return 0;
  const Row counts = counts_of(pool);
  print_fields({{"pool", pool.name},
                {"user", pool.user},
                {"state", pool.removed ? "being removed" : ""},
                {"jobs", std::to_string(pool.jobs)},
                {"groups", fmt::format("{} staging, {} ready, {} in use, {} cached, {} retiring",
                                       counts[0], counts[1], counts[2], counts[3], counts[4])},
                {"occupied", pool.occupied.empty() ? "nothing" : to_string(pool.occupied)},
                {"max staging", std::to_string(pool.max_staging)},
                {"max parallel", pool.max_parallel ? std::to_string(*pool.max_parallel) : ""},
                {"removal delay", seconds_text(pool.removal_delay_s)}});
  return 0;
}

int list(const Arguments& arguments) {
  const auto pools = client::Client(locator_of(arguments)).fetch_all<PoolView>("/v1/pools");
  if (print_json(arguments, pools)) return 0;
  std::vector<Row> rows;
  for (const PoolView& pool : pools) {
    Row& row = rows.emplace_back(counts_of(pool));
    row.insert(row.begin(), {pool.name, pool.user, std::to_string(pool.jobs)});
    row.push_back(pool.occupied.empty() ? "" : to_string(pool.occupied));
  }
  print_table(
      {"NAME", "USER", "JOBS", "STAGING", "READY", "IN USE", "CACHED", "RETIRING", "OCCUPIED"},
      rows);
  return 0;
}

int show(const Arguments& arguments) {
  const std::string path = pool_path(arguments);
  return print_pool(arguments,
                    client::Client(locator_of(arguments)).fetch<PoolView>({.target = path}));
}

int set(const Arguments& arguments) {
  wire::Document document;
  flags::copy_flags(arguments, setting_flags(), document);
  const client::Call call{"PATCH", pool_path(arguments),
                          wire::write_request(wire::read_pool_settings(document))};
  return print_pool(arguments, client::Client(locator_of(arguments)).fetch<PoolView>(call));
}

int remove(const Arguments& arguments) {
  const std::string path = pool_path(arguments);
  const bool wait = wants_to_wait(arguments);
  client::Client client(locator_of(arguments));
  auto pool = client.fetch<PoolView>({"DELETE", path});
  const auto is_empty = [&] { return pool.jobs == 0 && pool.groups["in_use"] == 0; };
  prepare_to_wait(client, arguments);
  while (wait && !is_empty()) {
    if (client.next_wait() == Duration(0))
      fail(ErrorCode::timed_out, "timed out: the tasks of pool {} are still stopping", pool.name);
    client::Call call = waiting_call(client, path);
    call.method = "DELETE";
    try {
      pool = client.fetch<PoolView>(call);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      pool.jobs = pool.groups["in_use"] = 0;
      pool.occupied = {};
    }
  }
  if (!print_json(arguments, pool)) {
    print(fmt::format("pool {} {}\n", pool.name,
                      is_empty() ? "is removed" : "goes once its tasks have stopped"));
  }
  return 0;
}

}  // namespace

Command pool_commands() {
  const flags::Operands name{"NAME", "the pool's name; a job's own is job-ID"};
  return {
      .name = "pool",
      .summary = "See and steer the pools that jobs draw their groups from",
      .examples = {"schedctl pool list", "schedctl pool set tune --max-parallel 8"},
      .subcommands = {
          {.name = "list",
           .summary = "List pools, with their groups by state",
           .examples = {"schedctl pool list"},
           .run = list},
          {.name = "show",
           .summary = "Show a pool's groups and settings",
           .operands = name,
           .examples = {"schedctl pool show job-12"},
           .run = show},
          {.name = "set",
           .summary = "Change a pool's settings, making a shared pool if there is none",
           .operands = name,
           .flags = setting_flags(),
           .examples = {"schedctl pool set tune --max-parallel 8 --removal-delay 30s"},
           .run = set},
          {.name = "remove",
           .summary = "Cancel a pool's jobs and remove its groups, as after an interrupted driver",
           .operands = name,
           .flags = {{"wait", "", "Return only once its processes are gone"}, timeout_flag()},
           .examples = {"schedctl pool remove tune --wait"},
           .run = remove},
      }};
}

}  // namespace schedd::cli
