"""A grid search in warm workers. With a head running: python3 grid_search.py"""

import sys
from pathlib import Path

import schedd

TRIAL = Path(__file__).resolve().with_name("grid_trial.py")
GRID = {"C": [0.1, 1, 10], "gamma": [0.0001, 0.001, 0.01]}


def main() -> None:
    client = schedd.Client()
    # Leaving the block early, as on Ctrl-C, cancels the job.
    with client.submit([sys.executable, TRIAL], name="grid", param=GRID, reuse=True) as job:
        info = job.wait()
    if info.state != "succeeded":
        sys.exit(f"job {job.id} {info.state}: {info.reason}")

    ranked = job.results(sort="accuracy", descending=True)
    for task in ranked:
        print(f"{task.results['accuracy']:.3f} {task.params}")
    best = ranked[0]
    print(f"best: task {best.index}, {best.params}, accuracy {best.results['accuracy']:.3f}")


if __name__ == "__main__":
    main()
