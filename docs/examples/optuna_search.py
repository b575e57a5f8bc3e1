"""Optuna picks trials and prunes bad ones; schedd runs them. With a head running:

    python3 optuna_search.py

Each trial is a job of one task. The jobs share a pool, so a trial gets the group and the warm
worker of one that has finished.
"""

import functools
import sys
from pathlib import Path

import optuna
import schedd

TRIAL = Path(__file__).resolve().with_name("optuna_trial.py")
TRIALS = 12
AT_ONCE = 2


def objective(client: schedd.Client, pool: schedd.Pool, trial: optuna.Trial) -> float:
    params = {
        "lr": trial.suggest_float("lr", 1e-5, 1e-1, log=True),
        "width": trial.suggest_int("width", 16, 128),
    }
    with client.submit([sys.executable, TRIAL], params=[params], pool=pool, reuse=True) as job:
        for report in job.reports(follow=True):
            trial.report(report.values["accuracy"], report["step"])
            if trial.should_prune():
                job.stop()
                job.wait()
                raise optuna.TrialPruned
    [task] = job.tasks()
    if task.state != "succeeded":
        raise RuntimeError(f"job {job.id} {task.state}: {task.reason}")
    return float(task.results["accuracy"])


def main() -> None:
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=2),
    )
    client = schedd.Client()
    pool = client.pool(f"optuna-{study.study_name[-8:]}")
    # Idle workers stay for this long, which covers Optuna's thinking between trials.
    pool.set(removal_delay="1m")
    try:
        study.optimize(functools.partial(objective, client, pool), TRIALS, n_jobs=AT_ONCE)
    finally:
        pool.remove()

    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    print(f"pruned {len(pruned)} of {len(study.trials)} trials")
    print(f"best: {study.best_params}, accuracy {study.best_value:.3f}")


if __name__ == "__main__":
    main()
