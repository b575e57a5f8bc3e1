#include "process/journal.h"

#include <catch2/catch.hpp>

#include "support.h"

namespace schedd::test {
namespace {

using process::Journal;

const process::Identity kKeeper{123, "boot:456"};
const Ending kEnding{Cause::time_limit, 137, "reached its  limit"};
constexpr const char* kResults = R"({"a": "end b", "loss": 0.125})";
constexpr Duration kLimit{90000};

std::string whole_journal(const Scratch& scratch) {
  process::begin_journal(scratch / "rank", {kKeeper, 20001, "mark"});
  REQUIRE(process::amend_journal(scratch / "rank", {kLimit}));
  REQUIRE(process::end_journal(scratch / "rank", {kEnding, kResults, true, true}));
  return process::read_file(scratch / "rank").value();
}

/// Each part is either missing or as it was written.
bool has_nothing_wrong(const Journal& journal) {
  const bool has_start =
      journal.keeper == kKeeper && journal.master_port == 20001 && journal.mark == "mark";
  const bool lacks_start =
      journal.keeper == process::Identity() && !journal.master_port && journal.mark.empty();
  const auto& outcome = journal.outcome;
  return (has_start || (lacks_start && journal.is_damaged)) &&
         (!journal.limit_change || journal.limit_change->time_limit == kLimit) &&
         (!outcome || (outcome->ending == kEnding && outcome->results == kResults &&
                       outcome->warm && outcome->is_silent));
}

TEST_CASE("a journal is read as it was written, and only for its own rank") {
  const Scratch scratch;
  const std::string text = whole_journal(scratch);
  const Journal whole = process::read_journal(scratch / "rank");
  CHECK((!whole.is_damaged && whole.limit_change && whole.outcome && has_nothing_wrong(whole)));
  const Journal another = process::parse_journal("other", text);
  CHECK((another.is_damaged && !another.outcome && another.keeper.pid == 0));
}

TEST_CASE("ranks that share a file each have only their own lines, whichever is removed") {
  const Scratch scratch;
  whole_journal(scratch);
  REQUIRE(process::begin_journal(scratch / "next", {kKeeper, {}, "its own"}, scratch / "rank"));
  const Journal earlier = process::read_journal(scratch / "rank");
  CHECK((!earlier.is_damaged && earlier.outcome && has_nothing_wrong(earlier)));

  // Beginning the first again must not cut the file short.
  process::begin_journal(scratch / "rank", {kKeeper, {}, "again"});
  CHECK(!process::read_journal(scratch / "rank").outcome);
  remove(scratch / "rank");
  const Journal next = process::read_journal(scratch / "next");
  CHECK((!next.is_damaged && next.mark == "its own" && !next.outcome && !next.limit_change));

  CHECK(!process::begin_journal(scratch / "last", {kKeeper, {}, "alone"}, scratch / "rank"));
  CHECK(process::read_journal(scratch / "last").mark == "alone");
}

TEST_CASE("a journal that is cut anywhere says nothing wrong, and still takes an ending") {
  const Scratch scratch;
  const std::string text = whole_journal(scratch);
  for (std::size_t size = 0; size < text.size(); ++size) {
    INFO(size);
    scratch.write("rank", text.substr(0, size));
    const Journal cut = process::read_journal(scratch / "rank");
    CHECK(has_nothing_wrong(cut));
    // Only the last line break can be spared.
    CHECK(cut.outcome.has_value() == (size == text.size() - 1));

    REQUIRE(process::end_journal(scratch / "rank", {kEnding, kResults, true, true}));
    const Journal ended = process::read_journal(scratch / "rank");
    CHECK((ended.outcome && has_nothing_wrong(ended)));
  }
}

TEST_CASE("a journal with any byte changed, lost or doubled says nothing wrong") {
  const Scratch scratch;
  const std::string text = whole_journal(scratch);
  const auto is_right = [](const std::string& damaged) {
    return has_nothing_wrong(process::parse_journal("rank", damaged));
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    INFO(at);
    CHECK(is_right(std::string(text).erase(at, 1)));
    CHECK(is_right(std::string(text).insert(at, 1, text[at])));
    int wrong = 0;
    std::string changed = text;
    for (int byte = 0; byte < 256; ++byte) {
      changed[at] = static_cast<char>(byte);
      wrong += is_right(changed) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("a keeper's outcome is taken only once all of it has come") {
  const std::string line = process::format_outcome({{Cause::exited, 137, "a\tb"}, kResults});
  for (std::size_t size = 0; size < line.size(); ++size) {
    CHECK(!process::parse_outcome(line.substr(0, size)));
  }
  const process::Outcome outcome = process::parse_outcome(line).value();
  CHECK(outcome.ending == Ending{Cause::exited, 137, "a\\x09b"});
  CHECK(outcome.results == kResults);
}

}  // namespace
}  // namespace schedd::test
