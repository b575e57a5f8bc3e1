#pragma once

#include "model/shard_request.h"
#include "model/specs.h"
#include "wire/document.h"

// What users send about datasets.
namespace schedd::wire {

/// A job's `dataset`, `no_split` and `split_across_tasks`.
void read_dataset_uses(const Keys& keys, JobSpec& spec);
/// wire::encode() makes a body that this reads.
ShardRequest read_shard_request(const Document& document);
/// The task is left to the caller.
StallReport read_stall_report(const Document& document);

}  // namespace schedd::wire
