"""Runs the same workloads on other systems, through scripts that print the same lines."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from figures import Figure, figure_in

USUAL_SCRIPTS = Path(__file__).resolve().parents[3] / "shared" / "peers"


@dataclass(frozen=True)
class Peer:
    name: str
    # Its script's names, by ours.
    workloads: dict[str, str]
    module: str = ""
    program: str = ""

    def python(self) -> str | None:
        """One that can run its script, if the peer is installed."""
        if self.program:
            path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
            return sys.executable if shutil.which(self.program, path=path) else None
        python = os.environ.get("PEER_PYTHON", sys.executable)
        look = f"import importlib.util as u, sys; sys.exit(u.find_spec({self.module!r}) is None)"
        return python if subprocess.call([python, "-c", look]) == 0 else None


def same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


PEERS = (
    Peer("xargs", same("tasks"), program="xargs"),
    Peer("slurm", same("startup", "job_latency") | {"tasks": "tasks_tuned"}, program="slurmctld"),
    Peer("dask", same("startup", "tasks", "pipeline"), module="distributed"),
    Peer(
        "ray",
        same("startup", "job_latency", "group_churn", "tasks", "sweep", "sweep_reuse", "shard")
        | same("batch", "batch_sleep"),
        module="ray",
    ),
)


def measure_peers(
    workload: str, names: set[str], before_each: Callable[[], None]
) -> Iterator[Figure]:
    """Says which are left out and why, and goes on without them."""
    scripts = Path(os.environ.get("PEER_SCRIPTS", USUAL_SCRIPTS))
    for peer in PEERS:
        if peer.name not in names or workload not in peer.workloads:
            continue
        script = scripts / f"{peer.name}_bench.py"
        if not script.exists():
            why = f"there is no {script}; set PEER_SCRIPTS to its folder"
        elif python := peer.python():
            before_each()
            command = [python, str(script), peer.workloads[workload]]
            # Its daemons share this, and a pipe would not end before they had.
            with tempfile.TemporaryFile("w+") as log:
                done = subprocess.run(
                    command, check=False, stdout=subprocess.PIPE, stderr=log, text=True
                )
                log.seek(0)
                last_words = log.read().splitlines()[-1:]
            if done.returncode == 0:
                for line in done.stdout.splitlines():
                    yield replace(figure_in(line), workload=workload)
                continue
            why = f"its script failed: {' '.join(last_words)}"
        else:
            why = "it is not installed" + ("; PEER_PYTHON can say where" if peer.module else "")
        print(f"{workload} goes without {peer.name}: {why}", file=sys.stderr)
