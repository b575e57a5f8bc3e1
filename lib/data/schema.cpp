#include "data/schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "model/limits.h"

namespace schedd::data {
namespace {

constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;

bool is_within(unsigned kinds, unsigned allowed) {
  return (kinds & ~allowed) == 0;
}

}  // namespace

std::string type_name_of(const Column& column) {
  constexpr std::array kNames{"int64", "float64", "bool", "string", "bytes", "json"};
  const char* name = kNames.at(static_cast<std::size_t>(column.type));
  return column.width == 0 ? name : fmt::format("{}[{}]", name, column.width);
}

Kind kind_of_integer(std::int64_t value) {
  return value >= -kLargestExact && value <= kLargestExact ? kInteger : kWideInteger;
}

void Census::start_row() {
  ++rows_;
  likely_next_ = 0;
}

Census::Tally* Census::find_or_add(std::string_view name, std::pair<Origin, std::size_t> seen) {
  if (likely_next_ < tallies_.size() && tallies_[likely_next_].name == name) {
    return &tallies_[likely_next_++];
  }
  auto found = by_name_.find(name);
  if (found == by_name_.end()) {
    if (std::ssize(tallies_) == limits::kColumns) give_up();
    if (!has_columns_) return nullptr;
    found = by_name_.emplace(name, tallies_.size()).first;
    tallies_.push_back({std::string(name), seen});
  }
  likely_next_ = found->second + 1;
  return &tallies_[found->second];
}

Census::Tally* Census::count(std::string_view column, Kind kind, std::uint32_t length) {
  Tally* tally = find_or_add(column, {origin_, tallies_.size()});
  if (tally == nullptr) return nullptr;
  tally->kinds |= kind;
  if (std::exchange(tally->last_row, rows_) != rows_) ++tally->rows;
  if (is_within(kind, kInteger | kWideInteger | kFloat)) ++tally->numbers;
  tally->shortest = std::min(tally->shortest, length);
  tally->longest = std::max(tally->longest, length);
  return tally;
}

void Census::add(std::string_view column, Kind kind, std::uint32_t length) {
  count(column, kind, length);
}

void Census::add_text(std::string_view column, std::string_view text) {
  Tally* tally = count(column, kText, 0);
  if (tally != nullptr && tally->texts++ == 0) tally->example = quote(text);
}

void Census::merge(const Census& other) {
  rows_ += other.rows_;
  has_columns_ = has_columns_ && other.has_columns_;
  likely_next_ = 0;
  for (const Tally& theirs : other.tallies_) {
    Tally* ours = find_or_add(theirs.name, theirs.first_seen);
    if (ours == nullptr) return;
    ours->first_seen = std::min(ours->first_seen, theirs.first_seen);
    ours->kinds |= theirs.kinds;
    ours->rows += theirs.rows;
    ours->numbers += theirs.numbers;
    if (ours->texts == 0) ours->example = theirs.example;
    ours->texts += theirs.texts;
    ours->shortest = std::min(ours->shortest, theirs.shortest);
    ours->longest = std::max(ours->longest, theirs.longest);
  }
}

Column Census::column_of(const Tally& tally, Format format) const {
  const unsigned kinds = tally.kinds | (tally.rows < rows_ ? unsigned{kNull} : 0U);
  const auto of = [&](Type type) { return Column{tally.name, type}; };
  if (is_within(kinds, kText | kNull)) return of(Type::string);
  if (is_within(kinds, kBytes | kNull)) return of(Type::bytes);
  if (is_within(kinds, kInteger | kWideInteger)) return of(Type::int64);
  if (is_within(kinds, kInteger | kFloat | kNull)) return of(Type::float64);
  if (kinds == kBoolean) return of(Type::boolean);
  if (is_within(kinds, kIntegerList | kFloatList) && tally.shortest == tally.longest) {
    return {tally.name, kinds == kIntegerList ? Type::int64 : Type::float64, tally.longest};
  }
  return of(format == Format::csv ? Type::string : Type::json);
}

std::vector<Column> Census::columns(Format format) const {
  if (!has_columns_) return {};
  std::vector<Tally> ordered = tallies_;
  std::ranges::sort(ordered, {}, &Tally::first_seen);
  std::vector<Column> columns;
  columns.reserve(ordered.size());
  for (const Tally& tally : ordered) columns.push_back(column_of(tally, format));
  return columns;
}

std::vector<std::string> Census::warnings_about_samples() const {
  constexpr std::size_t kUsualMembers = 32;
  std::int64_t members = -rows_;
  for (const Tally& tally : tallies_) members += tally.rows;
  if (!has_columns_ || tallies_.size() > kUsualMembers) {
    return {
        "the samples have very many kinds of member; a sample's name ends at its first dot, so "
        "cat.1.jpg and cat.2.jpg are one"};
  }
  if (tallies_.size() <= 2 || members > rows_) return {};
  return {
      "every sample has just one member; if some belong together, they must be neighbours, as with "
      "tar --sort=name"};
}

std::vector<std::string> Census::warnings(Format format) const {
  if (format == Format::tar) return warnings_about_samples();
  constexpr std::int64_t kNumbersForEachText = 3;
  constexpr std::size_t kMostWarnings = 5;
  std::vector<std::string> warnings;
  for (const Tally& tally : tallies_) {
    if (tally.texts == 0 || tally.numbers < kNumbersForEachText * tally.texts) continue;
    warnings.push_back(
        fmt::format("the column {} has {} but also text in {}, such as {}, so batches will not "
                    "have it as numbers",
                    quote(tally.name), count_of(tally.numbers, "number"),
                    count_of(tally.texts, "row"), tally.example));
    if (warnings.size() == kMostWarnings) break;
  }
  return warnings;
}

std::optional<std::string> Census::column_with_decimal_commas() const {
  for (const Tally& tally : tallies_) {
    const bool is_numeric = is_within(tally.kinds, kDecimalComma | kInteger | kNull);
    if (is_numeric && (tally.kinds & kDecimalComma) != 0) return tally.name;
  }
  return std::nullopt;
}

}  // namespace schedd::data
