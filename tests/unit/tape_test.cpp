// The quick reader of messages and records must agree with the one that reads users' documents.

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "dice.h"
#include "model/messages.h"
#include "support.h"
#include "wire/codec.h"
#include "wire/json.h"
#include "wire/values.h"

namespace schedd::test {
namespace {

/// What a reader makes of an object's members, or its complaint.
std::string outcome_of(const std::function<Values()>& read) {
  std::string text;
  const std::string refusal = complaint([&] { text = wire::encode(read()); });
  return text.empty() ? refusal : text;
}

void check_agreement(const std::string& value) {
  const std::string json = R"({"v":)" + value + "}";
  const auto by_tree = [&] {
    Values values;
    const wire::Json tree = wire::parse_json(json);
    for (const auto& [key, member] : tree.items()) values[key] = wire::value_of(member);
    return values;
  };
  INFO(json);
  CHECK(outcome_of([&] { return wire::decode<Values>(json); }) == outcome_of(by_tree));
}

TEST_CASE("both readers make the same of awkward values") {
  for (const char* value : {"3.10",
                            "-0",
                            "-0.0",
                            "1E5",
                            "1e308",
                            "1e309",
                            "1e-400",
                            "0e999",
                            R"([1e-99999999999,{"a":-0,"":true},"x",null])",
                            "9223372036854775807",
                            "-9223372036854775808",
                            "-9223372036854775809",
                            "18446744073709551616",
                            "01",
                            "1.",
                            "NaN",
                            R"("\u0000\n\ud83d\ude00")",
                            R"("\ud83d")",
                            "\"\xff\"",
                            "\"\xc0\x80\"",
                            "\"\t\"",
                            R"({"a":1,"\u0061":2})",
                            R"({"":{"":[]},"b":[[],{}]})",
                            "[1,]",
                            "/**/1",
                            "1}{"}) {
    check_agreement(value);
  }
  for (const std::size_t depth : {15, 16, 17, 31, 32, 33}) {
    check_agreement(std::string(depth, '[') + std::string(depth, ']'));
  }
  check_agreement('"' + std::string(10'000, 'x') + "\\n" + std::string(10'000, 'y') + '"');
}

TEST_CASE("both readers make the same of damaged text") {
  const std::string whole = R"({"a":[1,-2.50e3,true,null,"x\\y\u00e9"],"b":{"a":{},"c":[false]}})";
  const std::string bytes = "{}[]\",:\\-+.eE019abcu \n";
  Dice dice(1);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text = whole;
    for (auto edits = 1 + dice.below(2); edits > 0; --edits) {
      text.replace(dice.below(std::ssize(text)), dice.below(2), dice.below(2), dice.pick(bytes));
    }
    check_agreement(text);
  }
}

TEST_CASE("a message's members may come in any order, after a byte order mark") {
  const auto request = wire::decode<SyncRequest>(
      "\xEF\xBB\xBF"
      R"({"later":{"version":1},"version":7,"session":"s"})");
  CHECK((request.version == 7 && request.session == "s"));
  CHECK(complaint([] { wire::decode<SyncRequest>(R"({"version":9223372036854775808})"); }) ==
        "version: expected a 64-bit whole number, not '9223372036854775808'");
}

}  // namespace
}  // namespace schedd::test
