#pragma once

#include "core/core.h"
#include "store/store.h"

namespace schedd::test {

/// The core's live records, in the order that the store would load them once sorted.
Snapshot snapshot_of(const Core& core);

/// Checks what must hold after every event and its schedule(), from the records alone.
/// Throws std::logic_error.
void check_invariants(const Core& core);
void check_pools(const Core& core, Instant now);
void check_counts(const Core& core, Store& store);

/// Checks that `stored` is the core's state, and that a core loaded from it would behave alike.
void check_reload(const Core& core, Snapshot stored, Instant now);

}  // namespace schedd::test
