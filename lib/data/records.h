#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/json_rows.h"

// Where the records are in the bytes of each format. Whatever is malformed is a BadRecord.
namespace schedd::data {

/// How many bytes of whole records `bytes` starts with, given that more follows it.
std::size_t whole_records_in(std::string_view bytes, Format format, const Layout& layout);

Rows split_records(std::string bytes, Format format, const Layout& layout,
                   std::span<const Column> columns);

/// Checks records and counts what is in them. One thread uses it at a time.
class Inspector {
 public:
  /// `names` are those of a CSV dataset's columns.
  Inspector(Format format, const std::vector<std::string>& names)
      : format_(format), names_(names) {}

  /// May change the capacity of `bytes`.
  void inspect(std::string& bytes, const Layout& layout, Census& census);

 private:
  void inspect_json(std::string& bytes, const Layout& layout, Census& census);
  void inspect_csv(std::string_view bytes, const Layout& layout, Census& census) const;

  Format format_;
  const std::vector<std::string>& names_;
  JsonRows json_;
};

/// The names of the columns that are not in the files themselves.
inline constexpr std::string_view kLineColumn = "text";
inline constexpr std::string_view kKeyColumn = "__key__";
inline constexpr std::string_view kValueColumn = "value";

}  // namespace schedd::data
