// The agents' line under overload: here the commits are behind, and never catch up.

#include "head/intake.h"

#include <catch2/catch.hpp>

#include "base/size.h"

namespace schedd::test {
namespace {

using head::Intake;
using namespace std::chrono_literals;
using Served = std::vector<std::string>;

struct Overloaded {
  Intake::Work noting(const std::string& name) {
    return [this, name](Intake::Time /*waited*/) { served.push_back(name); };
  }

  net::Loop loop;
  Store store{":memory:"};
  Core core{store.load(), 1};
  head::Committer committer{loop, core, store, 0, [](double /*seconds*/) {}};
  Served served;
};

TEST_CASE_METHOD(Overloaded, "an agent that joins passes those who wait for a commit") {
  Intake intake(loop, committer, 1h);
  intake.take(noting("poll"), 0);
  intake.take_join(noting("first join"), 0);
  intake.take_join(noting("second join"), 0);
  intake.take_join([&](Intake::Time /*waited*/) { loop.stop(); }, 0);
  loop.run();
  CHECK(served == Served{"first join", "second join"});
  CHECK(!intake.is_overrun());
}

TEST_CASE_METHOD(Overloaded, "a full line serves its oldest rather than grow or refuse") {
  Intake intake(loop, committer, 1h);
  for (const char* name : {"a", "b"}) intake.take(noting(name), 100 * kMiB);
  CHECK(served.empty());
  intake.take(noting("c"), 100 * kMiB);
  CHECK(served == Served{"a"});
  intake.take(noting("d"), 200 * kMiB);
  CHECK(served == Served{"a", "b", "c"});
}

TEST_CASE_METHOD(Overloaded, "a request goes on when its patience ends, and is told its wait") {
  Intake intake(loop, committer, 20ms);
  Intake::Time waited{};
  intake.take(noting("first"), 0);
  intake.take(
      [&](Intake::Time time) {
        waited = time;
        loop.stop();
      },
      0);
  loop.run();
  CHECK(served == Served{"first"});
  CHECK(waited >= 20ms);
  CHECK(!intake.is_overrun());
}

TEST_CASE_METHOD(Overloaded, "a line that the loop does not get to is overrun") {
  Intake intake(loop, committer, 1ms);
  intake.take(noting("poll"), 0);
  const Intake::Time taken_by = net::loop_clock();
  while (net::loop_clock() <= taken_by + 1ms) {
  }
  CHECK(intake.is_overrun());
}

}  // namespace
}  // namespace schedd::test
