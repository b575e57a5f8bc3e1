#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace schedd::fuzz {

using Texts = std::vector<std::string>;

/// One parser, and what must hold of it.
struct Check {
  void (*run)(std::string_view input);
  Texts seeds;
};

/// Related parsers. The first byte of an input picks the check that gets the rest.
struct Target {
  std::string name;
  std::vector<Check> checks;
  /// Words for the fuzzer to try.
  Texts dictionary;
};

std::vector<Target> value_targets();
std::vector<Target> spec_targets();
std::vector<Target> record_targets();
std::vector<Target> protocol_targets();
std::vector<Target> store_targets();

/// Ends the program, so that the fuzzer keeps the input.
void require(bool holds, std::string_view what);

/// A refusal must be fit to show on a terminal.
void check_refusal(const Error& error);

/// What `read` returns, or nothing if it refuses its input. Any other exception is a fault, and so
/// is an Error outside this.
template <typename Read>
auto unless_refused(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    check_refusal(error);
    return std::nullopt;
  }
}

/// The path of a file in memory that has this content until the next call.
std::string file_with(std::string_view content);

}  // namespace schedd::fuzz
