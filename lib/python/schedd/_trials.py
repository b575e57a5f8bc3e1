"""Runs a sweep's trials. Its imports delay every worker's start, so most are made on demand."""

import os

from ._channel import Channel, is_worker, log_traceback
from ._quick_json import loads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Trial = Callable[[dict[str, Any]], object]

_holds_one_tasks_shard = False


def note_shard_of_one_task() -> None:
    """Such a shard, if it is opened before the trials, would be wrong for all but the first."""
    global _holds_one_tasks_shard
    _holds_one_tasks_shard = True


def trials(fn: "Trial") -> None:
    """Calls `fn(params)` for each task that this process is given, and records what it returns.

    A dict is added to the task's results, None adds nothing, and any other value is kept under
    "result". An exception fails that task alone. Without `--reuse` there is just one task.
    """
    if not is_worker():
        _run_own_task(fn)
        return
    if _holds_one_tasks_shard:
        from ._errors import Conflict

        raise Conflict(
            "with --split-across-tasks, a shard has just one task's rows; call "
            "get_dataset_shard() inside the trial, and not before schedd.trials()"
        )
    channel = Channel()
    for batch in channel:
        outcomes = [_run_item(fn, item) for item in batch.items]
        channel.send(batch.answer(outcomes))


def _run_item(fn: "Trial", item: "dict[str, Any]") -> object:
    os.environ["SCHEDD_JOB_ID"] = str(item["job"])
    os.environ["SCHEDD_TASK_INDEX"] = str(item["index"])
    if item.get("checkpoint_dir"):
        os.environ["SCHEDD_CHECKPOINT_DIR"] = item["checkpoint_dir"]
    else:
        os.environ.pop("SCHEDD_CHECKPOINT_DIR", None)
    try:
        return fn(item["params"])
    except Exception as error:
        log_traceback()
        # Its frames would keep the failed trial's tensors alive during the next one.
        return error.with_traceback(None)


def _run_own_task(fn: "Trial") -> None:
    result = fn(_own_params())
    # As with workers, rank 0's result is the gang's.
    if result is None or os.environ.get("RANK", "0") != "0":
        return
    values = result if isinstance(result, dict) else {"result": result}
    if values:
        from ._report import add_results

        add_results(values)


def _own_params() -> "dict[str, Any]":
    from ._access import in_task
    from ._errors import Error

    if not in_task():
        raise Error(
            "schedd.trials() works only inside a task; run this script with "
            "'schedctl submit --reuse --param NAME=A,B -- COMMAND'"
        )
    if "SCHEDD_PARAMS" in os.environ:
        return dict(loads(os.fsencode(os.environ["SCHEDD_PARAMS"])))
    if any(name.startswith("SCHEDD_PARAM_") for name in os.environ):
        raise Error("this task's parameters are too large for SCHEDD_PARAMS; submit with --reuse")
    return {}
