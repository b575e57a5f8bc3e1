"""The workload of scripts/bench that places wide groups on thousands of simulated nodes."""

import json
import random
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from api import Api
from scale import AGENTS, HEAD, joined_fleet, probing
from support import Record, fresh_state, run, seconds_for

CPUS = 64
GPUS = 8
NODES_FOR_BUNDLE = 10
REPEATS = 5
MOST_BUNDLES = 4000

Shape = dict[str, object]


def on_first(nodes: int) -> Shape:
    return {"select": [f"node in ({','.join(f'simulated-{n}' for n in range(nodes))})"]}


def placeable(count: int) -> Iterator[tuple[str, Shape]]:
    numbers = range(count)
    kinds = {
        "alike": [{"cpu": 8, "gpu": 1} for _ in numbers],
        "unlike": [{"cpu": 1 + n % 8, "gpu": 1 + n % 3} for n in numbers],
        "all_different": [{"cpu": 1 + 10 * n / count, "gpu": 1} for n in numbers],
        "nearly_whole_nodes": [{"cpu": 33 + 20 * n / count, "gpu": 5} for n in numbers],
    }
    for strategy in ("PACK", "SPREAD", "STRICT_SPREAD"):
        for kind, bundles in kinds.items():
            yield f"{strategy.lower()}_{kind}", {"strategy": strategy, "bundles": bundles}
    small = [{"cpu": 0.01 * (1 + n % 8)} for n in numbers]
    yield "spread_on_few_nodes", {"strategy": "SPREAD", "bundles": small, **on_first(count // 4)}
    yield "strict_pack_alike", {"strategy": "STRICT_PACK", "bundles": [{"cpu": 0.05}] * count}
    yield "strict_pack_unlike", {"strategy": "STRICT_PACK", "bundles": small}


def hopeless(count: int) -> Iterator[tuple[str, Shape]]:
    yield "too_large", {"bundles": [{"cpu": 1}] * (count - 1) + [{"cpu": CPUS + 1}]}
    # These add up to less than the nodes have, but only three fit on one.
    quarters = [{"cpu": CPUS / 4 + (n + 1) / 1e4} for n in range(count * 8 // 10)]
    yield "too_tight", {"bundles": quarters, **on_first(count // 4)}
    halves = [{"gpu": 0.51 + n / 100} for n in range(GPUS + 1)]
    yield "no_one_node", {"bundles": halves, "strategy": "STRICT_PACK"}
    different = [{"cpu": 1 + 10 * n / count} for n in range(count)]
    yield (
        "too_few_nodes",
        {"bundles": different, "strategy": "STRICT_SPREAD", **on_first(count - 1)},
    )


def fragment(api: Api, nodes: int) -> None:
    """Takes a different amount of every node, so that no search can treat two as one."""
    chance = random.Random(0)
    for first in range(0, nodes, MOST_BUNDLES):
        # Over half of the memory, so that each goes to a node that has had none.
        bundles = [
            {"cpu": round(chance.uniform(1, 40), 4), "gpu": chance.randrange(3), "memory": "129GiB"}
            for _ in range(min(MOST_BUNDLES, nodes - first))
        ]
        group = {"name": f"taken-{first}", "strategy": "STRICT_SPREAD", "bundles": bundles}
        api.expect("ready", [("POST /v1/groups?wait=1m", json.dumps(group))])


def placement_ms(api: Api, shape: Shape) -> float:
    """From sending the request to having the answer, with its commit."""
    create = [("POST /v1/groups", json.dumps({"name": "wide", **shape}))]
    elapsed = seconds_for(partial(api.expect, "ready", create))
    api.ask("DELETE /v1/groups/wide")
    return 1000 * elapsed


def hold_up_ms(state: Path, api: Api, shape: Shape) -> float:
    """The longest that another client waits while a search fails and its reason is worked out."""
    create = [("POST /v1/groups", json.dumps({"name": "wide", **shape}))]
    with probing(state, {"health": "/healthz"}, pause_s=0.001) as latencies:
        api.expect("staging", create)
    api.ask("DELETE /v1/groups/wide")
    return max(latencies["health"], default=0)


def wide_groups(record: Record, nodes: int = AGENTS) -> None:
    count = nodes // NODES_FOR_BUNDLE
    placements, hold_ups = [], []
    with fresh_state() as state:
        run(HEAD)
        with joined_fleet(state, nodes, CPUS, GPUS):
            api = Api(state)
            for cluster in ("empty", "fragmented"):
                if cluster == "fragmented":
                    fragment(api, nodes)
                for name, shape in placeable(count):
                    placements.append(
                        statistics.median(placement_ms(api, shape) for _ in range(REPEATS))
                    )
                    record(f"{name}_{cluster}", placements[-1], "ms")
                for name, shape in hopeless(count):
                    hold_ups.append(
                        statistics.median(hold_up_ms(state, api, shape) for _ in range(REPEATS))
                    )
                    record(f"held_up_by_{name}_{cluster}", hold_ups[-1], "ms")
    record("mean_placement", statistics.mean(placements), "ms")
    record("slowest_placement", max(placements), "ms")
    record("longest_hold_up", max(hold_ups), "ms")


WORKLOADS = {"wide_groups": wide_groups}
