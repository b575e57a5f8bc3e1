#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/controls.h"
#include "wire/described.h"
#include "wire/json.h"
#include "wire/tapes.h"
#include "wire/values.h"

namespace schedd::wire {
namespace {

using Kind = Token::Kind;

std::string_view text_of(const Token& json) {
  expect(json.kind() == Kind::text, json, "text");
  return json.text();
}

template <typename Enum>
Enum enum_named(const Token& json, Enum last) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (name_of(static_cast<Enum>(value)) == text_of(json)) return static_cast<Enum>(value);
  }
  bad_input("{} is not known to this release", quote(text_of(json)));
}

}  // namespace

void expect(bool is, const Token& json, std::string_view wanted) {
  if (is) return;
  // What is inside may be a job's variables.
  if (json.kind() == Kind::list) bad_input("expected {}, not a list", wanted);
  if (json.kind() == Kind::object) bad_input("expected {}, not an object", wanted);
  bad_input("expected {}, not {}", wanted, quote(dump(tree_of(json))));
}

void write_leaf(std::string& out, std::string_view value) {
  const auto needs_no_escape = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(value, needs_no_escape)) {
    out.append(1, '"').append(value).append(1, '"');
  } else {
    out += without_bare_controls(dump(value));
  }
}

void write_leaf(std::string& out, const Resources& value) {
  ObjectWriter object(out);
  for (const auto& [name, amount] : value) object.add(name, amount);
}

void write_leaf(std::string& out, const Value& value) {
  if (!value.literal) return write_leaf(out, value.text);
  out += without_bare_controls(value.text);
}

void write_leaf(std::string& out, Amount value) {
  out += value.to_string();
}
void write_leaf(std::string& out, const Selector& value) {
  write_leaf(out, to_string(value));
}
void write_leaf(std::string& out, const RankKey& value) {
  write_leaf(out, to_string(value));
}
void write_leaf(std::string& out, Duration value) {
  write_leaf(out, format_duration(value));
}
void write_leaf(std::string& out, Instant value) {
  write_leaf(out, format_instant(value));
}
void write_leaf(std::string& out, Strategy value) {
  write_leaf(out, name_of(value));
}
void write_leaf(std::string& out, GroupState value) {
  write_leaf(out, name_of(value));
}
void write_leaf(std::string& out, RunState value) {
  write_leaf(out, name_of(value));
}
void write_leaf(std::string& out, Cause value) {
  write_leaf(out, name_of(value));
}
void write_leaf(std::string& out, LogStream value) {
  write_leaf(out, value == LogStream::out ? "out" : "err");
}

void read_leaf(const Token& json, bool& value) {
  expect(json.kind() == Kind::boolean, json, "true or false");
  value = json.text() == "true";
}

void read_leaf(const Token& json, std::int64_t& value) {
  const auto number = json.kind() == Kind::integer ? to_integer(json.text()) : std::nullopt;
  expect(number.has_value(), json, "a 64-bit whole number");
  value = *number;
}

void read_leaf(const Token& json, int& value) {
  std::int64_t wide = 0;
  read_leaf(json, wide);
  expect(std::in_range<int>(wide), json, "a 32-bit whole number");
  value = static_cast<int>(wide);
}

void read_leaf(const Token& json, double& value) {
  expect(json.kind() == Kind::integer || json.kind() == Kind::decimal, json, "a number");
  // The parser has refused what overflows, so what is out of range here is nearly zero.
  value = to_number(json.text()).value_or(0);
}

void read_leaf(const Token& json, std::string& value) {
  value = text_of(json);
}

void read_leaf(const Token& json, Amount& value) {
  double number = 0;
  read_leaf(json, number);
  expect(number >= 0 && number < 1e30, json, "an amount");
  value = Amount::nearest_to(number);
}

void read_leaf(const Token& json, Resources& value) {
  std::map<std::string, Amount> amounts;
  read(json, amounts);
  for (const auto& [name, amount] : amounts) value.set(name, amount);
}

void read_leaf(const Token& json, RankKey& value) {
  const auto key = parse_rank_key(text_of(json));
  expect(key.has_value(), json, "a rank's key");
  value = *key;
}

void read_leaf(const Token& json, Value& value) {
  value = value_of(tree_of(json));
}
void read_leaf(const Token& json, Selector& value) {
  value = parse_selector(text_of(json));
}
void read_leaf(const Token& json, Duration& value) {
  value = parse_duration(text_of(json));
}
void read_leaf(const Token& json, Instant& value) {
  value = parse_instant(std::string(text_of(json)));
}
void read_leaf(const Token& json, Strategy& value) {
  value = parse_strategy(text_of(json));
}
void read_leaf(const Token& json, GroupState& value) {
  value = enum_named(json, GroupState::removed);
}
void read_leaf(const Token& json, RunState& value) {
  value = enum_named(json, RunState::cancelled);
}
void read_leaf(const Token& json, Cause& value) {
  value = enum_named(json, Cause::cancelled);
}

void read_leaf(const Token& json, LogStream& value) {
  value = text_of(json) == "err" ? LogStream::err : LogStream::out;
}

}  // namespace schedd::wire
