#pragma once

#include "helper/row_stream.h"

namespace schedd::helper {

/// Writes the rows at some positions as one file of the dataset's format: CSV with its header, and
/// tar with its end mark.
void write_as_file(blocks::DatasetReader& reader, const shards::Order& order, Spans positions,
                   const std::function<void(std::string_view)>& write);

}  // namespace schedd::helper
