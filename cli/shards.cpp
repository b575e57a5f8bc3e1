#include "cli/data_helper.h"
#include "cli/options.h"
#include "cli/output.h"
#include "process/self.h"
#include "wire/data_requests.h"

namespace schedd::cli {
namespace {

std::vector<flags::Flag> shard_flags() {
  return {{"rank", "R", "Whose rows (RANK, or 0)"},
          {"world-size", "W", "Among how many ranks (WORLD_SIZE, or 1)"},
          {"mode", "MODE", "exact (default), drop, pad or replicate"},
          {"shuffle", "", "In an order that the seed and the epoch decide"},
          {"seed", "S", "For the shuffle (0)"},
          {"epoch", "E", "Each has another shuffle (0)"}};
}

ShardHandle fetch_handle(const Arguments& arguments) {
  wire::Document document;
  flags::copy_flags(arguments, shard_flags(), document);
  document.set("dataset", arguments.operands.front(), "NAME");
  for (const char* name : {"RANK", "WORLD_SIZE"}) {
    if (const auto value = process::variable(name))
      document.set("process_" + lower(name), *value, name);
  }
  const client::Call call{"POST", "/v1/shards", wire::encode(wire::read_shard_request(document))};
  return client::Client(locator_of(arguments)).fetch<ShardHandle>(call);
}

int get(const Arguments& arguments) {
  print(wire::encode(fetch_handle(arguments)) + "\n");
  return 0;
}

int cat(const Arguments& arguments) {
  hand_over("cat", for_helper(arguments, wire::encode(fetch_handle(arguments))));
}

}  // namespace

Command shard_commands() {
  const flags::Operands name{"NAME", "a dataset's name, or its alias in this job"};
  return {.name = "shard",
          .summary = "Read one rank's part of a dataset",
          .examples = {"schedctl shard cat reviews --shuffle | ./train"},
          .subcommands = {
              {.name = "get",
               .summary = "Print a shard's handle, as JSON: its rank, mode and number of rows",
               .operands = name,
               .flags = shard_flags(),
               .examples = {"schedctl shard get reviews --rank 0 --world-size 8 --mode drop"},
               .run = get},
              {.name = "cat",
               .summary = "Print a shard's records; CSV with its header, tar as one archive",
               .operands = name,
               .flags = shard_flags(),
               .examples = {"schedctl shard cat reviews --shuffle --epoch 2 | ./train"},
               .run = cat},
          }};
}

}  // namespace schedd::cli
