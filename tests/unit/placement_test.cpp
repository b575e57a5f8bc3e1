#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "placement/explain.h"
#include "support.h"

namespace schedd::test {
namespace {

using Catch::Contains;

NodeIndex nodes_with(const std::vector<std::string>& totals) {
  NodeIndex index;
  for (const std::string& total : totals) {
    const NodeId id{std::ssize(index.hosts()) + 1};
    const Room room(resources(total));
    index.put({id, fmt::format("n{}", id.value), {}, room, room});
  }
  return index;
}

Shape shape_of(const std::vector<std::string>& bundles, Strategy strategy = Strategy::pack) {
  Shape shape{.strategy = strategy};
  for (const std::string& bundle : bundles) shape.bundles.push_back(resources(bundle));
  return shape;
}

std::vector<std::int64_t> nodes_for(const Shape& shape, const NodeIndex& index) {
  const auto result = place(shape, index);
  std::vector<std::int64_t> nodes;
  for (const Place& place : std::get<Plan>(result)) nodes.push_back(place.node.value);
  return nodes;
}

std::string why_not(const Shape& shape, const NodeIndex& index) {
  NodeIndex empty;
  for (auto [id, host] : index.hosts()) {
    host.free = host.total;
    empty.put(std::move(host));
  }
  return explain(shape, index, empty, std::get<Refusal>(place(shape, index))).sentence;
}

TEST_CASE("a wide group of different bundles finds the few nodes that hold them") {
  constexpr int kBundles = 1200;
  std::vector<std::string> totals(3000, "cpu=1");
  std::vector<std::string> bundles{"cpu=0.5"};
  for (int i = 0; i < kBundles; ++i) {
    bundles.push_back(fmt::format("cpu={}", 2000 + i));
    totals.push_back(fmt::format("cpu={}", 2000 + i));
  }
  const NodeIndex index = nodes_with(totals);
  for (const Strategy strategy : {Strategy::pack, Strategy::spread, Strategy::strict_spread}) {
    const std::vector<std::int64_t> nodes = nodes_for(shape_of(bundles, strategy), index);
    int misplaced = 0;
    for (int i = 1; i <= kBundles; ++i) misplaced += nodes[i] != 3000 + i ? 1 : 0;
    CHECK(misplaced == 0);
  }
}

TEST_CASE("bundles of 3, 4 and 3 fit nodes of 4 and 6 in any order") {
  const Strategy strategy = GENERATE(Strategy::pack, Strategy::spread);
  const NodeIndex index = nodes_with({"cpu=4", "cpu=6"});
  CHECK(nodes_for(shape_of({"cpu=4", "cpu=3", "cpu=3"}, strategy), index) ==
        std::vector<std::int64_t>{1, 2, 2});
  CHECK(nodes_for(shape_of({"cpu=3", "cpu=4", "cpu=3"}, strategy), index) ==
        std::vector<std::int64_t>{2, 1, 2});
  CHECK(nodes_for(shape_of({"cpu=3", "cpu=3", "cpu=4"}, strategy), index) ==
        std::vector<std::int64_t>{2, 2, 1});
}

TEST_CASE("work that needs no GPU keeps off the GPU nodes") {
  const NodeIndex index = nodes_with({"cpu=2,gpu=1", "cpu=64"});
  CHECK(nodes_for(shape_of({"cpu=1"}), index) == std::vector<std::int64_t>{2});
  CHECK(nodes_for(shape_of({"cpu=1", "cpu=1"}), index) == std::vector<std::int64_t>{2, 2});
}

TEST_CASE("a fixed number of ranks on each node leaves the rest to the last") {
  Shape shape = shape_of(std::vector<std::string>(5, "cpu=1"));
  shape.per_node = 2;
  CHECK(nodes_for(shape, nodes_with({"cpu=1", "cpu=8", "cpu=8"})) ==
        std::vector<std::int64_t>{2, 2, 3, 3, 1});
  CHECK_THAT(why_not(shape, nodes_with({"cpu=8", "cpu=8"})), Contains("needs 3 nodes"));
}

TEST_CASE("a wide gang of mixed bundles is placed within the budget") {
  const Strategy strategy = GENERATE(Strategy::pack, Strategy::spread, Strategy::strict_spread);
  const NodeIndex index = nodes_with(std::vector<std::string>(10'000, "cpu=32,gpu=8"));
  Shape shape = shape_of(std::vector<std::string>(1000, "cpu=2,gpu=1"), strategy);
  shape.bundles.push_back(resources("cpu=4"));
  const auto nodes = nodes_for(shape, index);
  CHECK(std::set(nodes.begin(), nodes.end()).size() == (strategy == Strategy::pack ? 125 : 1001));
}

TEST_CASE("a search that runs out of budget says so") {
  // Even sizes that add up to exactly what odd nodes offer: no plan, and nothing cheap shows that.
  std::vector<std::string> bundles;
  for (int size = 20; size < 100; size += 2) bundles.push_back(fmt::format("cpu={}", size));
  const NodeIndex index = nodes_with(
      {"cpu=289", "cpu=291", "cpu=293", "cpu=295", "cpu=297", "cpu=299", "cpu=301", "cpu=295"});
  CHECK_THAT(why_not(shape_of(bundles), index), Contains("budget of 500000 trials"));
}

TEST_CASE("a refusal is explained in the user's terms") {
  NodeIndex index = nodes_with({"cpu=4,gpu=1", "cpu=8,memory=2GiB"});
  CHECK(why_not(shape_of({"cpu=1"}), {}) == "no node has joined the cluster");
  CHECK(why_not(shape_of({"cpu=9"}), index) ==
        "needs cpu=9 on one node, but the largest node, n2, has cpu=8");
  CHECK(why_not(shape_of({"gpus=1"}), index) ==
        "no node has the resource 'gpus' (did you mean 'gpu'?); the largest node, n1, has "
        "cpu=4,gpu=1");
  CHECK(why_not(shape_of({"cpu=8,gpu=1"}), index) == "no single node has all of cpu=8,gpu=1");
  CHECK_THAT(why_not(shape_of({"cpu=1", "cpu=1", "cpu=1"}, Strategy::strict_spread), index),
             Contains("needs 3 nodes, and 2 fit"));
  CHECK_THAT(why_not(shape_of({"cpu=3", "cpu=3", "cpu=3", "cpu=3"}), index),
             Contains("not in pieces"));

  Shape picky = shape_of({"cpu=1"});
  picky.selectors.push_back(parse_selector("zone in (a,b)"));
  CHECK(why_not(picky, index) == "no node that is up matches zone in (a,b)");

  index.book(resources("memory=1GiB"), {NodeId{2}});
  CHECK(why_not(shape_of({"memory=2GiB"}), index) ==
        "waiting for room: needs memory=2GiB, and 1GiB is available");
}

}  // namespace
}  // namespace schedd::test
