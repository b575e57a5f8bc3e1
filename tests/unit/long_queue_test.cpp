// What keeps a long queue and a large cluster cheap. Whether that changes who runs is for the
// property tests, which compare every state with a fresh core's.

#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "core/present.h"
#include "support.h"
#include "world.h"

namespace schedd::test {
namespace {

/// A queue beside one node, whose lines are refused by hand.
class Waiting {
 public:
  Waiting() { add_node(1, "cpu=8,gpu=2"); }

  void add_node(std::int64_t id, const std::string& total) {
    nodes.add(NodeId{id}, node_spec(fmt::format("n{}", id), total, {}), now);
    nodes.set_lost(NodeId{id}, false);
  }

  const Queue::Line& add(const std::string& bundle, std::optional<Duration> span = {}) {
    const Claimant group{.group = GroupId{++last_}};
    queue.add({.bundles = {resources(bundle)}}, {.span = span}, Age{last_}, group);
    return *queue.line_of(group);
  }

  const Queue::Line& add_refused(const std::string& bundle, Refusal refusal = Refusal::no_room,
                                 bool is_hopeless = false, std::size_t hosts = 0) {
    const Queue::Line& line = add(bundle);
    queue.refuse(line, refusal, is_hopeless, hosts, now);
    queue.hold_back(line, Queue::Obstacle::room);
    return line;
  }

  void end_task(const std::string& bundle) {
    nodes.book(resources(bundle), {NodeId{1}}, Hold::firm);
    nodes.take_growth();
    nodes.release(resources(bundle), {NodeId{1}}, Hold::firm);
    offer_room();
  }

  void offer_room() {
    queue.on_growth(nodes.take_growth(), nodes, now);
    queue.offer_new_room_to_all(nodes, now);
  }

  Instant now;
  Nodes nodes{{}};
  Queue queue;

 private:
  std::int64_t last_ = 0;
};

TEST_CASE_METHOD(Waiting, "freed room wakes only the shapes that could use it") {
  nodes.book(resources("cpu=2,gpu=2"), {NodeId{1}, {0, 1}}, Hold::firm);
  const Queue::Line& on_gpu = add_refused("cpu=1,gpu=1");
  const Queue::Line& too_wide = add_refused("cpu=7");
  const Queue::Line& licensed = add_refused("cpu=1,license=1");
  const Queue::Line& fitting = add_refused("cpu=6");
  end_task("cpu=1");
  CHECK((on_gpu.obstacle && too_wide.obstacle && licensed.obstacle));
  CHECK((!fitting.obstacle && !fitting.fit.refusal));
}

TEST_CASE_METHOD(Waiting, "a hopeless shape is passed over until a node could hold it") {
  const Users users({}, nodes);
  const auto first = [&] { return queue.first_line(users, now, [](const auto&) { return true; }); };
  const Queue::Line& line = add_refused("gpu=4", Refusal::no_room, true);
  add_node(2, "gpu=3");
  offer_room();
  CHECK(first() == nullptr);
  add_node(3, "gpu=4");
  offer_room();
  CHECK((first() == &line && !line.obstacle));
}

TEST_CASE_METHOD(Waiting, "a search that ran out of budget rests before it is repeated") {
  add_refused("cpu=1", Refusal::budget_spent);
  CHECK(!queue.next_retry());
  end_task("cpu=1");
  queue.on_time(now + 4s);
  CHECK(!queue.has_untried());
  CHECK(queue.next_retry() == now + 5s);
  queue.on_time(now + 5s);
  CHECK(queue.has_untried());
}

TEST_CASE_METHOD(Waiting, "a rest ends when the clock is set back") {
  queue.retry_after_rest(add_refused("cpu=1", Refusal::budget_spent));
  CHECK(queue.next_retry() == now + 5s);
  queue.on_time(now - 1h);
  CHECK(queue.has_untried());
}

TEST_CASE_METHOD(Waiting, "searches of many nodes rest one after another") {
  const Queue::Line& first = add_refused("cpu=1", Refusal::no_room, false, 10'000);
  const Queue::Line& second = add_refused("cpu=2", Refusal::no_room, false, 10'000);
  end_task("cpu=1");
  CHECK(queue.next_retry() == now + 100ms);
  queue.on_time(now + 100ms);
  CHECK((!first.obstacle && second.obstacle));
  queue.remove(second.first());
  CHECK(!queue.next_retry());
}

TEST_CASE_METHOD(Waiting, "a line that a claim keeps out waits for spare room or time") {
  const Queue::Line& on_gpu = add("cpu=1,gpu=1", 1h);
  const Queue::Line& on_cpu = add("cpu=2");
  queue.keep_out(on_gpu);
  queue.keep_out(on_cpu);
  add("cpu=3");
  queue.offer_spare_room(Room(resources("cpu=1")), {});
  queue.offer_spare_time(59min);
  CHECK((on_gpu.obstacle && on_cpu.obstacle));
  queue.offer_spare_room(Room(resources("cpu=2")), {});
  CHECK((on_gpu.obstacle && !on_cpu.obstacle));
  queue.offer_spare_time(1h);
  CHECK(!on_gpu.obstacle);
}

TEST_CASE_METHOD(World, "a line that was kept out says so once the room itself has gone") {
  join("a", "cpu=4,gpu=2");
  submit("cpu: 1, gpu: 1");
  submit("cpu: 1, gpu: 2");
  const JobId kept = submit("cpu: 2, gpu: 1");
  CHECK_THAT(job(kept).reason.value(), Catch::Contains("is kept for job 2"));
  submit("cpu: 2, priority: 1");
  CHECK(job(kept).reason == "waiting for room: needs cpu=2, and 1 is available");
}

TEST_CASE("a pass that is cut short goes on at once, and in the same order") {
  const Instant now;
  Core core({}, 0, 1);
  core.join(node_spec("a", "cpu=4", {}), {}, now);
  const JobId first = core.submit({.spec = job_spec("command: x\narray: 1-3")}, {}, {}, now);
  const JobId second = core.submit({.spec = job_spec("command: x\narray: 1-3")}, {}, {}, now);
  const auto view_of = [&](JobId id) {
    return present(core, core.jobs().submissions().at(id), core.jobs().table().at(id));
  };
  core.schedule(now);
  CHECK(view_of(first).counts.at("running") == 1);
  CHECK(view_of(second).reason == "the head is still placing the work that is ahead of it");

  int passes = 1;
  for (; core.next_deadline() == now; ++passes) core.schedule(now);
  CHECK(passes == 5);
  CHECK(view_of(first).counts.at("running") == 3);
  CHECK(view_of(second).counts.at("running") == 1);
}

TEST_CASE("a group that passes from one task to the next is not written again") {
  const Instant now;
  Core core({}, 0);
  const NodeId node = core.join(node_spec("a", "cpu=1", {}), {}, now);
  core.submit({.spec = job_spec("command: x\narray: 1-2")}, {}, {}, now);
  const auto groups_written_by_ending = [&] {
    core.on_reports(node, {{core.orders_for(node, {}).at(0).key, {}, Ending{.exit_code = 0}}},
                    now + 1s);
    core.schedule(now + 1s);
    return core.take_changes().groups.written.size();
  };
  core.schedule(now);
  core.take_changes();
  CHECK(groups_written_by_ending() == 0);
  CHECK(groups_written_by_ending() == 1);
}

}  // namespace
}  // namespace schedd::test
