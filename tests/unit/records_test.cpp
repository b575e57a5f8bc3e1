#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "base/text.h"
#include "data/cutter.h"
#include "data/path_patterns.h"
#include "data/records.h"
#include "dice.h"
#include "support.h"

namespace schedd::test {
namespace {

using data::Format;

/// The records of a file that is cut into pieces of `size`, in the form of Rows.
std::string records_of(const std::string& content, Format format, std::size_t size) {
  const Scratch scratch;
  scratch.write("file", content);
  data::SourceFile file{.path = scratch / "file", .size = std::ssize(content)};
  data::Cutter cutter(file, format, {}, size);
  data::Inspector inspector(format, cutter.names());
  const std::vector<data::Column> columns(cutter.names().size());
  std::string whole;
  std::string records;
  while (auto piece = cutter.next()) {
    REQUIRE(piece->offset == std::ssize(whole));
    whole += piece->bytes;
    if (!piece->has_records) continue;
    data::Census census;
    inspector.inspect(piece->bytes, file.layout, census);
    const data::Rows rows = split_records(piece->bytes, format, file.layout, columns);
    REQUIRE(std::ssize(rows) == census.rows());
    records += rows.bytes;
  }
  REQUIRE(whole == content);
  return records;
}

TEST_CASE("CSV gives the same records wherever its slices end") {
  const std::vector<std::string> atoms{"a", "bc", "\"", "\"\"", ",", ";", "\n", "\r\n", "é", " "};
  for (unsigned seed = 0; seed < 60; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed);
    const std::string separator = dice.pick(std::vector<std::string>{",", ";", "\t"});
    const std::string end = dice.pick(std::vector<std::string>{"\n", "\r\n", "\r"});
    std::string content = fmt::format("id{}text{}", separator, end);
    std::string clean;
    for (int row = 0; row < 8; ++row) {
      std::string cell;
      for (std::int64_t left = dice.below(5); left > 0; --left) cell += dice.pick(atoms);
      const std::string quoted = fmt::format("\"{}\"", replace_all(cell, "\"", "\"\""));
      content += fmt::format("{}{}{}{}", row, separator, quoted, dice.chance(20) ? end + end : end);
      clean += fmt::format("{},{}\n", row,
                           cell.find_first_of(",\"\n") == std::string::npos ? cell : quoted);
    }
    if (dice.chance(50)) content.resize(content.size() - end.size());
    for (std::size_t size = 1; size < 24; ++size)
      REQUIRE(records_of(content, Format::csv, size) == clean);
  }
}

TEST_CASE("lines keep their blank ones, and JSON Lines do not") {
  const std::size_t size = GENERATE(1, 3, 7, 100);
  CHECK(records_of("\xEF\xBB\xBF"
                   "a\r\n\r\nb c\r\nd",
                   Format::lines, size) == "a\n\nb c\nd\n");
  CHECK(records_of("a\rb\r", Format::lines, size) == "a\nb\n");
  CHECK(records_of("{}\r\n \r\n\xEF\xBB\xBF[NaN]\n\n7", Format::jsonl, size) == "{}\n[NaN]\n7\n");
}

TEST_CASE("a column's type is one that holds all its values") {
  const auto type_of = [](const std::vector<std::string>& values) {
    data::Census all;
    data::JsonRows json;
    for (const std::string& value : values) {
      std::string line = value.empty() ? "{}" : fmt::format("{{\"x\":{}}}", value);
      line.reserve(line.size() + data::kJsonPadding);
      data::Census one;
      json.count(line, one);
      all.merge(one);
    }
    return type_name_of(all.columns(Format::jsonl).at(0));
  };
  CHECK(type_of({"1", "9007199254740993"}) == "int64");
  CHECK(type_of({"1", "2.5", "null", "", "-Infinity"}) == "float64");
  CHECK(type_of({"9007199254740993", "null"}) == "json");
  CHECK(type_of({"1", "123456789012345678901234567890"}) == "json");
  CHECK(type_of({"true", "false"}) == "bool");
  CHECK(type_of({"\"a\"", ""}) == "string");
  CHECK(type_of({"[1,2]", "[3,4.5]"}) == "float64[2]");
  CHECK(type_of({"[1,2]", "[3]"}) == "json");
  CHECK(type_of({"[]"}) == "json");
}

TEST_CASE("two stars stand for any number of folders") {
  CHECK(data::matches_glob("a/**/*.csv", "a/x.csv"));
  CHECK(data::matches_glob("a/**/*.csv", "a/b/c/x.csv"));
  CHECK(!data::matches_glob("a/*.csv", "a/b/x.csv"));
  CHECK(data::matches_glob("a/**", "a/b"));
  CHECK(!data::matches_glob("a/**", "a"));
}

}  // namespace
}  // namespace schedd::test
