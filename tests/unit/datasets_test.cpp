#include <catch2/catch.hpp>

#include "core/present_data.h"
#include "world.h"

namespace schedd::test {
namespace {

using Catch::Contains;

void tell_holdings(World& world, const std::string& node, const std::vector<std::string>& held) {
  world.event([&](Core& core, Instant /*now*/) {
    core.datasets().on_holdings(world.id_of(node), {node, core.datasets().version(), 1, held});
  });
}

void remove(World& world, const std::string& id) {
  world.event([&](Core& core, Instant /*now*/) { core.datasets().remove(id); });
}

bool exists(const World& world, const std::string& id) {
  return world.core().datasets().table().find(id) != nullptr;
}

TEST_CASE("a dataset cannot be removed while a job reads it, however that job ends") {
  World world;
  world.join("a", "cpu=2");
  world.add_dataset("named", "1");
  world.add_dataset("opened", "2");
  const JobId job = world.submit("dataset: train=named");
  world.event([&](Core& core, Instant /*now*/) { core.open_dataset(job, "opened"); });
  world.restart_head();
  for (const char* id : {"1", "2"}) {
    CHECK_THAT(complaint([&] { remove(world, id); }), Contains("is being read by job 1"));
  }

  SECTION("it succeeds") {
    world.exit(job, 0);
  }
  SECTION("it fails") {
    world.exit(job, 1);
  }
  SECTION("it is cancelled") {
    world.cancel(job);
    world.obey_stops();
  }
  remove(world, "1");
  remove(world, "2");
  CHECK(world.core().datasets().table().live().empty());
}

TEST_CASE("a job whose dataset is missing is refused, also as a retry") {
  World world;
  world.join("a", "cpu=1");
  world.add_dataset("reviews", "1");
  CHECK_THAT(complaint([&] { world.submit("dataset: review"); }),
             Contains("did you mean 'reviews'"));
  const JobId job = world.submit("dataset: reviews");
  world.exit(job, 1);
  remove(world, "1");
  CHECK_THAT(complaint([&] { world.retry(job); }), Contains("there is no dataset 'reviews'"));
}

TEST_CASE("ranks go near their data, but never against their strategy") {
  World world;
  for (const char* node : {"a", "b", "c"}) world.join(node, "cpu=4");
  world.join("d", "cpu=2");
  world.add_dataset("near", "1");
  tell_holdings(world, "c", {"1"});
  const auto nodes_of = [&](const std::string& yaml) {
    const JobId job = world.submit("dataset: near, " + yaml);
    const std::vector<std::string> nodes = world.task(job).nodes;
    world.cancel(job);
    world.obey_stops();
    return std::set(nodes.begin(), nodes.end());
  };
  using Names = std::set<std::string>;
  CHECK(nodes_of("cpu: 1") == Names{"c"});
  CHECK(nodes_of("ranks: 3") == Names{"c"});
  CHECK(nodes_of("bundles: [cpu=1, cpu=2]") == Names{"c"});
  CHECK(nodes_of("select: node=a") == Names{"a"});
  for (const char* strategy : {"spread", "strict_spread"}) {
    const Names nodes = nodes_of(std::string("ranks: 2, strategy: ") + strategy);
    CHECK(nodes.size() == 2);
    CHECK(nodes.contains("c"));
  }

  tell_holdings(world, "c", {});
  tell_holdings(world, "d", {"1"});
  CHECK(nodes_of("ranks: 3").size() == 1);
  world.submit("cpu: 2, select: node=d");
  CHECK(nodes_of("cpu: 1") == Names{"a"});
}

TEST_CASE("a snapshot outlasts its jobs by a day, and a draft that is never finished goes") {
  World world;
  world.join("a", "cpu=1");
  world.add_dataset("@f", "snapshot", 1);
  world.event([&](Core& core, Instant now) {
    core.datasets().begin({"draft", {.format = "csv", .fingerprint = "f", .index_bytes = 1}},
                          "draft", "ana", now);
  });
  const JobId job = world.submit("upload: '@f'");
  world.pass(24h * 8);
  CHECK(!exists(world, "draft"));
  world.exit(job, 1);
  world.pass(23h);
  CHECK(exists(world, "snapshot"));
  world.pass(2h);
  CHECK_THAT(complaint([&] { world.retry(job); }), Contains("uploaded folder is gone"));
}

TEST_CASE("adding the same again changes nothing, unless its only copy is lost") {
  World world;
  world.join("a", "cpu=1");
  world.add_dataset("d", "first", 1);
  tell_holdings(world, "a", {"first"});
  world.join("b", "cpu=1");
  world.add_dataset("d", "second", 1);
  CHECK(world.core().datasets().named("d").id == "first");
  CHECK_THAT(complaint([&] { world.add_dataset("d", "in-place"); }), Contains("already a dataset"));

  world.lose("a");
  CHECK_THAT(warning_about(world.core(), world.core().datasets().named("d")).value(),
             Contains("uploaded to a"));
  world.add_dataset("d", "third", 1);
  CHECK(world.core().datasets().named("d").stored_on == std::vector<std::string>{"b"});
  CHECK(!exists(world, "first"));
}

}  // namespace
}  // namespace schedd::test
