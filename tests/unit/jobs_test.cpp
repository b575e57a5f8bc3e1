#include <catch2/catch.hpp>

#include "world.h"

namespace schedd::test {
namespace {

using Catch::Contains;

TEST_CASE_METHOD(World, "the oldest work that fits goes first") {
  join("a", "cpu=2");
  const JobId running = submit("cpu: 2");
  const JobId never = submit("cpu: 3");
  const JobId older = submit("cpu: 1.5");
  create("between", "bundles: [cpu=1]");
  const JobId small = submit("cpu: 0.5");
  CHECK(job(never).warnings.size() == 1);
  CHECK(job(older).warnings.empty());
  exit(running, 0);
  CHECK(job(older).state == "running");
  CHECK(group("between").state == "staging");
  CHECK(job(small).state == "running");
}

TEST_CASE_METHOD(World, "of two gangs that cannot both fit, one runs whole and one holds nothing") {
  for (const char* name : {"a", "b", "c", "d"}) join(name, "cpu=1");
  const JobId first = submit("ranks: 3");
  const JobId second = submit("ranks: 3");
  CHECK(task(first).nodes.size() == 3);
  CHECK(job(second).state == "pending");
  CHECK(node("d").free.at("cpu") == kOne);
}

TEST_CASE_METHOD(World, "a failed rank stops its gang, is named, and a retry starts all again") {
  join("a", "cpu=3");
  const JobId gang = submit("ranks: 3, retries: 1");
  for (int attempt = 1; attempt <= 2; ++attempt) {
    REQUIRE(task(gang).attempt == attempt);
    REQUIRE(orders("a").size() == 3);
    exit(gang, 7, 1);
    exit(gang, 1, 2);
    CHECK(node("a").free.at("cpu").is_zero());
    obey_stops();
  }
  CHECK(job(gang).state == "failed");
  CHECK(job(gang).exit_code == 7);
  CHECK(job(gang).reason == "rank 1 on node a: exited with code 7");
}

TEST_CASE_METHOD(World, "a cancel outweighs a retry") {
  join("a", "cpu=2");
  const JobId gang = submit("ranks: 2, retries: 3");
  exit(gang, 1, 0);
  cancel(gang);
  obey_stops();
  CHECK(job(gang).state == "cancelled");
}

TEST_CASE_METHOD(World, "a report counts once, and only from the rank's own node and life") {
  join("a", "cpu=1");
  join("b", "gpu=1");
  const JobId id = submit("retries: 5");
  RankReport failure{.key = orders("a").at(0).key, .ending = Ending{Cause::exited, 1}};
  report("b", {failure});
  report("a", {{.key = {failure.key.id, failure.key.nonce + 1}, .ending = failure.ending}});
  CHECK(task(id).attempt == 1);
  report("a", {failure, failure});
  report("a", {failure});
  CHECK(task(id).attempt == 2);
}

TEST_CASE_METHOD(World, "jobs that run after another") {
  join("a", "cpu=8");
  const JobId first = submit();
  const JobId after = submit("after: 1");
  const JobId after_that = submit("after: 2");
  const JobId after_any = submit("after_any: [1, 2]");
  CHECK(job(after).reason == "waiting for job 1 to end");
  restart_head();

  SECTION("start when it succeeds") {
    exit(first, 0);
    CHECK(job(after).state == "running");
    CHECK(job(after_any).state == "pending");
    CHECK(job(submit("after: 1")).state == "running");
  }
  SECTION("are cancelled when it fails") {
    exit(first, 1);
    CHECK(job(after).reason == "job 1, which it was to run after, failed");
    CHECK(job(after_that).state == "cancelled");
    CHECK(job(after_any).state == "running");
    CHECK(job(submit("after: 1")).state == "cancelled");
  }
  CHECK_THAT(complaint([&] { submit("after: 99"); }), Contains("no job 99"));
}

TEST_CASE("a long chain of dependent jobs is cancelled without deep recursion") {
  constexpr int kLength = 100'000;
  Core core({}, 1);
  JobSpec spec = job_spec("command: [work]");
  for (int i = 0; i < kLength; ++i) spec.after = {core.submit({.spec = spec}, {}, {}, {})};
  core.act(Action::cancel, JobId{1}, {}, "ana", {});
  core.schedule({});
  CHECK(core.counters().tasks_cancelled == kLength);
}

/// Reports the master port, and returns each rank's launch.
std::map<int, Launch> launches(World& world, const std::vector<std::string>& nodes) {
  world.report(nodes.front(), {{world.orders(nodes.front()).at(0).key, 23456}});
  std::map<int, Launch> found;
  for (const std::string& node : nodes) {
    for (const Order& order : world.orders(node)) found[order.key.id.rank] = order.launch.value();
  }
  return found;
}

TEST_CASE_METHOD(World, "a gang's other ranks start once the first has a port") {
  join("a", "cpu=4,gpu=4");
  join("b", "cpu=4,gpu=4");
  create("other", "bundles: [gpu=1], select: node=b");
  submit("ranks: 4, ranks_per_node: 2, gpu: 1, output: '{job}-{rank}.log'");
  CHECK(!orders("a").at(0).launch->gang->master_port);
  CHECK(!orders("a").at(1).launch);

  const Launch last = launches(*this, {"a", "b"}).at(3);
  CHECK(last.gang->master_address == "a.example");
  CHECK(last.gang->master_port == 23456);
  CHECK(last.gang->own_address == "b.example");
  CHECK(last.output == "1-3.log");
  const Environment expected{{"RANK", "3"},
                             {"WORLD_SIZE", "4"},
                             {"LOCAL_RANK", "1"},
                             {"LOCAL_WORLD_SIZE", "2"},
                             {"GROUP_RANK", "1"},
                             {"PET_NNODES", "4"},
                             {"PET_NODE_RANK", "3"},
                             {"PET_NPROC_PER_NODE", "1"},
                             {"CUDA_VISIBLE_DEVICES", "1,2"}};
  for (const auto& [name, value] : expected) CHECK(last.env.at(name) == value);
}

TEST_CASE_METHOD(World, "cuda:LOCAL_RANK is a one-GPU rank's own device beside other sizes") {
  join("a", "cpu=4,gpu=3");
  submit("bundles: [cpu=1, gpu=2, gpu=1]");
  const auto ranks = launches(*this, {"a"});
  CHECK(ranks.at(0).env.at("CUDA_VISIBLE_DEVICES").empty());
  CHECK(ranks.at(1).env.at("CUDA_VISIBLE_DEVICES") == "0,1");
  CHECK(ranks.at(2).env.at("CUDA_VISIBLE_DEVICES") == "2,0,1");
  CHECK(ranks.at(2).env.at("LOCAL_RANK") == "0");
}

}  // namespace
}  // namespace schedd::test
