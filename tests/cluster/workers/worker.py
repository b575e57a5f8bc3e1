"""A worker that does what each task's parameter `do` says, as worker.sh does.

Its argument, if any, is a quirk of the whole process. It notes each task in the file `ran`, as
"INDEX PID". It leaves the protocol to schedd.trials, and goes behind its back only to break it.
"""

import itertools
import json
import os
import signal
import sys
import time
from pathlib import Path

import schedd

QUIRK = sys.argv[1] if len(sys.argv) > 1 else None
SOCKET = int(os.environ["SCHEDD_WORKER_FD"])
RANK = int(os.environ.get("RANK", 0))
# schedd.trials hides a request's id, but a worker's requests are numbered from 1.
IDS = itertools.count(1)


def send(message):
    os.write(SOCKET, json.dumps(message).encode() + b"\n")


def note(file, line):
    with open(file, "a") as notes:
        notes.write(f"{line}\n")


def hang():
    time.sleep(600)


def trial(params):
    request = next(IDS)
    job, index = int(os.environ["SCHEDD_JOB_ID"]), int(os.environ["SCHEDD_TASK_INDEX"])
    action = params.get("do")
    if action == "save":
        signal.signal(signal.SIGTERM, lambda *_: Path("gate").touch())
    print("out", index)
    print("err", index, file=sys.stderr)
    note("ran", f"{index} {os.getpid()}")
    result = {"pid": os.getpid(), "job": job, "index": index, "rank": RANK}
    match action:
        case "gated" | "save":
            while not Path("gate").exists():
                time.sleep(0.02)
            Path(f"passed-{index}").touch()
        case "report":
            schedd.report(step=1, reported=index)
        case "null":
            result = None
        case "number":
            result = 42
        case "nan":
            result = {"loss": float("nan")}
        case "crash":
            os._exit(3)
        case "crash-rank-1" if RANK == 1:
            os._exit(3)
        case "exit-0":
            sys.exit(0)
        case "hang":
            hang()
        case "hog":
            result = b"x" * (300 << 20)
            hang()
        case "nonsense":
            os.write(SOCKET, b"hello there\n")
            hang()
        case "wrong-id":
            send({"id": request + 1000, "results": [result]})
            hang()
        case "wrong-count":
            send({"id": request, "results": [1, 2]})
            hang()
        case "close":
            os.close(SOCKET)
            hang()
        case "item-error":
            raise ValueError("diverged")
        case "batch-error":
            send({"id": request, "error": "diverged"})
            # Or schedd.trials would answer this request a second time.
            sys.exit(0)
    if QUIRK == "one-answer":
        send({"id": request, "results": [result]})
        sys.exit(0)
    return result


print("starting")
if QUIRK == "never-ready":
    hang()
if QUIRK == "dies-starting":
    sys.exit(5)
schedd.trials(trial)

if QUIRK == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    hang()
note("saw-end-of-file", os.getpid())
