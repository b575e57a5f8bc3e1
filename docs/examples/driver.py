"""A driver that counts primes with the help of child tasks, which call it back.

    schedctl run --driver --bundle '{}' --bundle cpu=1 --bundle cpu=1 -- python3 driver.py

The driver runs in the first bundle, which books nothing. The job that it submits runs in the other
two, which were reserved with it, and ends if the driver does.
"""

import math
import os
import sys
import threading
from xmlrpc.client import ServerProxy
from xmlrpc.server import SimpleXMLRPCServer

import schedd

CHUNKS = 4
CHUNK_SIZE = 25_000


class Tally:
    """What the children call."""

    def __init__(self) -> None:
        self.counts: dict[int, int] = {}

    def record(self, chunk: int, count: int) -> None:
        self.counts[chunk] = count


def is_prime(number: int) -> bool:
    return number > 1 and all(number % factor for factor in range(2, math.isqrt(number) + 1))


def child(port: str) -> None:
    chunk = int(os.environ["SCHEDD_TASK_INDEX"])
    count = sum(map(is_prime, range(chunk * CHUNK_SIZE, (chunk + 1) * CHUNK_SIZE)))
    with ServerProxy(f"http://{os.environ['SCHEDD_PARENT_ADDR']}:{port}") as parent:
        parent.record(chunk, count)


def driver() -> None:
    tally = Tally()
    address = os.environ["SCHEDD_DRIVER_ADDR"]
    server = SimpleXMLRPCServer((address, 0), logRequests=False, allow_none=True)
    server.register_instance(tally)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    port = server.server_address[1]
    job = schedd.Client().submit([sys.executable, __file__, port], array=range(CHUNKS))
    info = job.wait()
    if info.state != "succeeded":
        sys.exit(f"job {job.id} {info.state}: {info.reason}")
    print(f"{sum(tally.counts.values())} primes below {CHUNKS * CHUNK_SIZE}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        child(port=sys.argv[1])
    else:
        driver()
