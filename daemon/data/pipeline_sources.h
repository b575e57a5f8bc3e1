#pragma once

#include "blocks/head_link.h"
#include "data/csv_header.h"
#include "model/plans.h"
#include "parquet/helper.h"

namespace schedd::helper {

/// Looks at what a `read` names, fills in its format and any columns, and cuts that into
/// partitions. Relative paths start at `folder`. Whatever is wrong is bad input with its place.
std::vector<SourcePartition> plan_reading(Stage& stage, const process::Path& folder,
                                          blocks::HeadLink& head, parquet::Helper& helper,
                                          std::vector<std::string>& warnings);

/// For a `read` whose input cannot be looked at: the format that its words suggest.
void guess_reading(Stage& stage);

data::TextHints hints_of(const Stage& stage);

/// The readers of files name the flags of `dataset add`, which a plan has as keys.
std::string with_keys_for_flags(std::string message);

}  // namespace schedd::helper
