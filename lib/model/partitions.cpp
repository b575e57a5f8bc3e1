#include "model/partitions.h"

#include <fmt/format.h>

#include "base/text.h"
#include "model/limits.h"

namespace schedd {
namespace {

/// Calls `visit` with the key and the member of everything in a result that is always there.
template <typename Result, typename Visit>
void visit_result(Result& result, Visit visit) {
  visit("busy_us", result.busy_us);
  visit("transfer_us", result.transfer_us);
  visit("read_bytes", result.read_bytes);
  visit("skipped_bytes", result.skipped_bytes);
  visit("stage", result.stage);
  visit("error", result.error);
  visit("stderr", result.stderr_end);
  visit("is_final", result.is_final);
}

template <typename Made, typename Visit>
void visit_product(Made& product, Visit visit) {
  visit("rows", product.rows);
  visit("bytes", product.bytes);
  visit("checksum", product.checksum);
  visit("modified_ns", product.modified_ns);
  visit("bad_records", product.bad_records);
  visit("columns_found", product.columns_found);
  visit("other_columns", product.other_columns);
}

template <typename Lost, typename Visit>
void visit_missing(Lost& missing, Visit visit) {
  visit("missing_segment", missing.partition.segment);
  visit("missing_partition", missing.partition.index);
  visit("missing_from", missing.node);
}

std::string key_of_example(std::size_t number) {
  return fmt::format("bad_record_{}", number + 1);
}

}  // namespace

std::string file_name_of(const std::string& run, const Block& block) {
  return fmt::format("{}.{}.{}.{:x}", run, block.partition.segment, block.partition.index,
                     block.checksum);
}

Values to_values(const PartitionResult& result) {
  Values values;
  const auto put = [&]<typename Member>(const std::string& key, const Member& member) {
    if (member == Member()) return;
    values[key] = {fmt::format("{}", member), !std::is_same_v<Member, std::string>};
  };
  visit_result(result, put);
  if (result.product) {
    values["rows"] = {"0", true};
    visit_product(*result.product, put);
  }
  if (result.missing) {
    values["missing_partition"] = {"0", true};
    visit_missing(*result.missing, put);
  }
  for (std::size_t i = 0; i < result.bad_examples.size(); ++i) {
    put(key_of_example(i), result.bad_examples[i]);
  }
  return values;
}

PartitionResult partition_result_from(const Values& values) {
  const auto take = [&]<typename Member>(const std::string& key, Member& member) {
    const auto found = values.find(key);
    if (found == values.end()) return;
    const std::string& text = found->second.text;
    if constexpr (std::is_same_v<Member, std::string>) {
      member = text;
    } else if constexpr (std::is_same_v<Member, bool>) {
      member = text == "true";
    } else {
      member = static_cast<Member>(std::max<std::int64_t>(to_integer(text).value_or(0), 0));
    }
  };
  PartitionResult result;
  visit_result(result, take);
  if (values.contains("rows")) visit_product(result.product.emplace(), take);
  if (values.contains("missing_partition")) visit_missing(result.missing.emplace(), take);
  for (std::size_t i = 0; i < limits::kBadExamples && values.contains(key_of_example(i)); ++i) {
    take(key_of_example(i), result.bad_examples.emplace_back());
  }
  return result;
}

}  // namespace schedd
