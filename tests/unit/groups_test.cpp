#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "world.h"

namespace schedd::test {
namespace {

using Catch::Contains;

TEST_CASE_METHOD(World, "fractions of a GPU never span devices") {
  join("a", "gpu=8");
  std::map<int, int> groups_on_device;
  for (int i = 0; i < 53; ++i) {
    create(fmt::format("g{}", i), "bundles: [gpu=0.15]");
    const GroupView made = group(fmt::format("g{}", i));
    CHECK(made.state == (i < 48 ? "ready" : "staging"));
    for (const int device : made.bundles[0].gpus) ++groups_on_device[device];
  }
  CHECK(groups_on_device.size() == 8);
  for (const auto& [device, count] : groups_on_device) CHECK(count == 6);
}

TEST_CASE_METHOD(World, "tenths of a CPU do not drift in 10,000 rounds") {
  join("a", "cpu=1");
  const Shape tenth{.bundles = {resources("cpu=0.1")}};
  int full_rounds = 0;
  event([&](Core& core, Instant now) {
    for (int round = 0; round < 10'000; ++round) {
      std::vector<GroupId> ids;
      ids.reserve(10);
      for (int i = 0; i < 10; ++i)
        ids.push_back(core.create_group({std::to_string(i), tenth}, "ana", {}, now));
      core.schedule(now);
      full_rounds += core.queue().size() == 0 ? 1 : 0;
      core.remove_groups(ids, {}, "ana", now);
      // Storing 100,000 removed groups would add only time; the last round's are committed.
      if (round < 9'999) core.take_changes();
    }
  });
  CHECK(full_rounds == 10'000);
  CHECK(node("a").free.at("cpu") == kOne);
}

TEST_CASE_METHOD(World, "a group stages, holding nothing, until all of it fits") {
  join("a", "cpu=2");
  join("b", "cpu=2");
  create("g", "bundles: [cpu=1], copies: 3, strategy: strict-spread");
  CHECK(nodes_of("g") == "-,-,-");
  CHECK_THAT(group("g").reason.value(), Contains("needs 3 nodes, and 2 fit"));
  join("c", "cpu=2");
  CHECK(nodes_of("g") == "a,b,c");
  CHECK(!group("g").reason);
}

TEST_CASE_METHOD(World, "a name is created again only with the same shape") {
  join("a", "cpu=2");
  create("g", "bundles: [cpu=1], select: [node=a, x!=y]");
  create("g", "bundles: [CPU=1.0], select: [x!=y, node in (a)]");
  CHECK(core().groups().table().live().size() == 1);
  CHECK_THAT(complaint([&] { create("g", "bundles: [cpu=2]"); }), Contains("another shape"));
}

TEST_CASE_METHOD(World, "a retiring group") {
  join("a", "gpu=2");
  create("old", "bundles: [gpu=1]");
  create("g", "bundles: [gpu=1]");
  const GroupView before = group("g");
  remove("old");
  remove("g", {.delay = 5s});
  REQUIRE(group("g").state == "retiring");

  SECTION("keeps its resources until its delay ends, across a restart") {
    pass(4999ms);
    restart_head();
    CHECK(node("a").free.at("gpu") == kOne);
    pass(1ms);
    CHECK(group("g").state == "removed");
  }
  SECTION("is revived with its id and devices") {
    create("g", "bundles: [gpu=1]");
    pass(10s);
    CHECK(group("g").state == "ready");
    CHECK(group("g").id == before.id);
    CHECK(group("g").bundles[0].gpus == std::vector{1});
  }
  SECTION("stays while waiting work fits elsewhere, or would not fit anyway") {
    create("fits", "bundles: [gpu=1]");
    create("too-big", "bundles: [gpu=2]");
    CHECK(group("g").state == "retiring");
  }
  SECTION("gives way to work that fits nowhere else") {
    CHECK(job(submit("cpu: 0, gpu: 2")).state == "running");
    CHECK_THAT(group("g").reason.value(), Contains("gave way"));
  }
  SECTION("goes at once only under force") {
    remove("g");
    CHECK(group("g").state == "retiring");
    remove("g", {.force = true});
    CHECK(group("g").state == "removed");
  }
}

TEST_CASE_METHOD(World, "only the retiring groups that are in the way go") {
  join("a", "cpu=3");
  for (const char* name : {"x", "y", "z"}) create(name, "bundles: [cpu=1]");
  for (const char* name : {"x", "y"}) remove(name, {.delay = 1min});
  submit();
  CHECK(group("x").state == "retiring");
  CHECK(group("y").state == "removed");
  CHECK(job(submit("cpu: 2")).state == "pending");
  CHECK(group("z").state == "ready");
}

TEST_CASE_METHOD(World, "a small retiring group stays if a large one has to go anyway") {
  join("a", "cpu=4,gpu=2");
  create("other-device", "bundles: [gpu=0.5]");
  create("large", "bundles: [cpu=3]");
  create("small", "bundles: [cpu=1]");
  for (const char* name : {"other-device", "large", "small"}) remove(name, {.delay = 1min});
  submit("cpu: 2");
  CHECK(group("large").state == "removed");
  CHECK(group("small").state == "retiring");
  CHECK(group("other-device").state == "retiring");
}

TEST_CASE_METHOD(World, "a ttl counts only time spent ready and unused") {
  create("g", "bundles: [cpu=1], ttl: 10s");
  pass(1min);
  join("a", "cpu=1");
  pass(9s);
  const JobId user = submit("group: g");
  pass(1min);
  exit(user, 0);
  pass(9s);
  CHECK(group("g").state == "ready");
  pass(1s);
  CHECK(group("g").state == "removed");
}

TEST_CASE_METHOD(World, "a ttl does not take a group from a job that waits to run in it") {
  join("a", "cpu=2");
  create("g", "bundles: [cpu=1], ttl: 10s");
  const JobId first = submit();
  const JobId second = submit("group: g, after: 1");
  pass(1min);
  exit(first, 0);
  CHECK(job(second).state == "running");
}

TEST_CASE_METHOD(World, "a group in use is removed only by force, once its processes are gone") {
  join("a", "cpu=1");
  create("g", "bundles: [cpu=1]");
  const JobId running = submit("group: g");
  const JobId waiting = submit("group: g");
  CHECK_THAT(complaint([&] { remove("g"); }), Contains("--force"));
  remove("g", {.force = true});
  CHECK(job(waiting).state == "cancelled");
  CHECK(node("a").free.at("cpu").is_zero());
  obey_stops();
  CHECK(job(running).state == "cancelled");
  CHECK(group("g").state == "removed");
}

TEST_CASE_METHOD(World, "a task's groups, and the jobs in them, end with it unless detached") {
  join("a", "cpu=4");
  const JobId driver = submit();
  create("owned", "bundles: [cpu=1]", attempt_of(driver));
  create("free", "bundles: [cpu=1], detached: true", attempt_of(driver));
  const JobId inside = submit("group: owned");
  exit(driver, 137);
  obey_stops();
  CHECK(group("owned").state == "removed");
  CHECK(job(inside).state == "cancelled");
  CHECK(group("free").state == "ready");
}

TEST_CASE_METHOD(World, "jobs share a named group's bundles") {
  join("a", "cpu=2,gpu=2");
  join("b", "cpu=2,gpu=2");
  create("other", "bundles: [gpu=1], select: node=b");
  create("g", "bundles: [{cpu: 2, gpu: 1}], copies: 2, strategy: spread");
  const JobId half = submit("group: g, bundle_index: 1, gpu: 0.5");
  CHECK(task(half).nodes == std::vector<std::string>{"b"});
  CHECK(orders("b").at(0).launch->env.at("CUDA_VISIBLE_DEVICES") == "1");

  const JobId gang = submit("group: g, ranks: 2, gpu: 1");
  CHECK(job(gang).reason == "waiting for room in group 'g'");
  exit(half, 0);
  CHECK(task(gang).nodes == std::vector<std::string>{"a", "b"});

  CHECK_THAT(complaint([&] { submit("group: g, cpu: 3"); }), Contains("can never fit"));
  CHECK_THAT(complaint([&] { submit("group: g, bundle_index: 2"); }), Contains("0 to 1"));
  CHECK_THAT(complaint([&] { submit("group: h"); }), Contains("no group 'h'"));
}

}  // namespace
}  // namespace schedd::test
