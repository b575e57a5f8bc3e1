"""Datasets on clusters that share no disk: who serves them, who caches them, and what can fail."""

import contextlib
import gzip
import http.client
import io
import json
import os
import random
import shutil
import signal
import socket
import tarfile

import pytest
from harness import PATIENCE_S, is_running, wait_until
from namespaces import Network, copy_access, start_head_in
from python_support import python
from separate_disks import (
    KIB,
    SMALL_BLOCKS,
    add_rows,
    cat_on,
    damage,
    data_server_of,
    folder_of,
    lines,
    own_disk,
    photos_on,
    run_on,
    start_blind_agent,
    wait_for_holders,
    write,
)


def cache_of(cluster, node):
    return folder_of(cluster, node) / "schedd-cache"


def bytes_in(folder):
    total = 0
    for path in folder.glob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def add_photos(cluster, count, size):
    """Adds a `files` dataset, and returns the label and content of each file, in order."""
    photos = []
    for number in range(count):
        label = "cat" if number < count // 2 else "dog"
        photos.append((label, random.Random(number).randbytes(size)))
        write(cluster.root / f"data/photos/{label}/{number:04}.jpg", photos[-1][1])
    cluster.ctl("dataset", "add", "photos", "data/photos", *SMALL_BLOCKS)
    wait_for_holders(cluster, ["holder"], "photos")
    return photos


@pytest.fixture
def holder(idle):
    """The agent that sees the files."""
    return idle.start_agent("holder", "--cpu", 2)


@pytest.fixture
def apart(idle, holder):
    """A cluster in which `holder` sees the folder `data`, and `reader` does not."""
    start_blind_agent(idle, "reader")
    return idle


# Separate machines

# Prints, for each dataset, the rows of each of two ranks as text.
READ_EVERYTHING = """
    import io, json, subprocess, tarfile
    tool, shuffle = sys.argv[1], sys.argv[2] == "shuffled"

    def photo(record):
        assert record["path"].endswith(".jpg"), record
        return record["label"] + " " + open(record["path"], "rb").read().hex()

    def by_cat(name, rank):
        flags = [f"--rank={rank}", "--world-size=2"] + shuffle * ["--shuffle", "--seed=7"]
        output = subprocess.check_output(["schedctl", "shard", "cat", name, *flags])
        if name == "tar":
            archive = tarfile.open(fileobj=io.BytesIO(output))
            return [archive.extractfile(member).read().decode() for member in archive]
        rows = output.decode().splitlines()
        return [photo(json.loads(row)) for row in rows] if name == "files" else rows

    def by_python(name, rank):
        shard = schedd.get_dataset_shard(name, rank=rank, world_size=2)
        special = {"tar": lambda record: record["bin"].decode(), "files": photo}
        text_of = special.get(name, lambda record: record["text"])
        batches = shard.iter_batches(batch_size=16, shuffle=shuffle, seed=7)
        return [text_of(record) for batch in batches for record in batch]

    read = by_cat if tool == "cat" else by_python
    print(json.dumps({name: [read(name, 0), read(name, 1)] for name in sys.argv[3:]}))
"""


def write_every_kind(data):
    """Returns the rows of each dataset, by the name of its folder."""
    rows = {"plain": lines(1500), "gzip": lines(1500, "zip"), "tar": lines(100, "tar")}
    rows = {name: text.splitlines() for name, text in rows.items()} | {"files": []}
    for part, start in enumerate(range(0, 1500, 500)):
        plain, zipped = ("\n".join(rows[name][start : start + 500]) for name in ("plain", "gzip"))
        write(data / f"plain/{part}.txt", plain)
        write(data / f"gzip/{part}.txt.gz", gzip.compress(zipped.encode()))
    with tarfile.open(write(data / "tar/0.tar", b""), "w") as archive:
        for number, row in enumerate(rows["tar"]):
            member = tarfile.TarInfo(f"{number:04}.bin")
            member.size = len(row)
            archive.addfile(member, io.BytesIO(row.encode()))
    # Among them an empty file, and one of several blocks.
    for number, size in enumerate([100, 0, 40 * KIB, *range(1, 18)]):
        label, content = "cat" if number < 10 else "dog", random.Random(number).randbytes(size)
        write(data / f"files/{label}/{number:02}.jpg", content)
        rows["files"].append(f"{label} {content.hex()}")
    return rows


@pytest.mark.parametrize("tool", ["cat", "python"])
@pytest.mark.parametrize("files_are_on", ["a node", "the head"])
def test_a_machine_without_the_files_gives_the_rows_of_one_with_them(cluster, files_are_on, tool):
    rows = write_every_kind(cluster.root / "data")
    with Network() as network:
        at_the_head = {"prefix": network.head.prefix}
        own_agent = ["--name", "holder"] if files_are_on == "the head" else ["--no-agent"]
        start_head_in(network, cluster, *own_agent)
        access = ["--access", copy_access(cluster, "agent.json", network.HEAD_ADDRESS)]
        if files_are_on == "a node":
            cluster.start_agent("holder", *access, prefix=network.add_node().prefix)
        start_blind_agent(cluster, "reader", *access, prefix=network.add_node().prefix)
        for name in rows:
            cluster.ctl("dataset", "add", name, f"data/{name}", *SMALL_BLOCKS, **at_the_head)
            wait_for_holders(cluster, ["holder"], name, **at_the_head)
        assert run_on(cluster, "reader", "ls", "data", **at_the_head).stdout == ""

        for order in ("shuffled", "in order"):
            # So that each order is fetched.
            shutil.rmtree(cache_of(cluster, "reader"), ignore_errors=True)
            command = [*python(READ_EVERYTHING), tool, order, *rows]
            in_place, fetched = (
                json.loads(run_on(cluster, node, *command, **at_the_head).stdout)
                for node in ("holder", "reader")
            )

            assert fetched == in_place
            for name, (first, second) in fetched.items():
                assert sorted(first + second) == sorted(rows[name]), name
                assert (first + second == rows[name]) == (order == "in order"), name


# Placement


@pytest.mark.parametrize("near", ["a", "b", "c"])
def test_a_job_runs_on_the_node_that_sees_its_data(idle, near):
    for name in "abc":
        if name == near:
            idle.start_agent(name, "--cpu", 2)
        else:
            start_blind_agent(idle, name)
    add_rows(idle, holders=[near])

    done = idle.ctl("run", "--dataset", "rows", "--ranks", 2, "--", "printenv", "SCHEDD_NODE")

    assert done.stdout.split() == [near, near]


def test_a_job_does_not_wait_for_the_busy_node_that_sees_its_data(apart, gate):
    rows = add_rows(apart)
    busy = apart.submit("--select", "node=holder", "--cpu", 2, "--", "sh", "-c", gate.wait)
    apart.wait_for_state("job", busy, "running")

    done = apart.ctl("run", "--dataset", "rows", "--", "schedctl", "shard", "cat", "rows")

    assert done.stdout == rows
    assert apart.task("last")["nodes"] == ["reader"]


def test_a_gang_larger_than_the_node_with_the_data_gets_every_row_once(apart):
    rows = add_rows(apart)

    apart.ctl("run", "--dataset", "rows", "--ranks", 4, "--", "schedctl", "shard", "cat", "rows")

    assert set(apart.task("last")["nodes"]) == {"holder", "reader"}
    assert "".join(apart.logs("last", "--rank", rank) for rank in range(4)) == rows


def test_files_that_no_node_sees_are_a_warning_until_one_does(idle):
    start_blind_agent(idle, "reader")
    write(idle.root / "data/rows.txt", lines(10))

    added = idle.ctl("dataset", "add", "rows", "data/rows.txt")

    shown = idle.ctl("dataset", "show", "rows")
    for text in (added.stderr, shown.stdout + shown.stderr):
        assert "no node sees the files" in text
        assert "--upload" in text
    failed = cat_on(idle, "reader", code=1)
    assert "data/rows.txt" in failed.stderr
    assert failed.stdout == ""

    idle.start_agent("holder")
    wait_for_holders(idle, ["holder"])
    assert idle.json("dataset", "show", "rows")["warnings"] == []
    assert "holder" in idle.ctl("dataset", "show", "rows").stdout
    assert cat_on(idle, "reader").stdout == lines(10)


def test_a_removed_holder_is_no_longer_listed(apart, holder):
    add_rows(apart)

    holder.kill()
    apart.ctl("node", "remove", "holder")

    shown = apart.json("dataset", "show", "rows")
    assert shown["nodes"] == []
    assert "no node sees the files" in shown["warnings"][0]


# The cache


def test_the_cache_keeps_to_its_size_and_to_its_own_files(idle, holder):
    parent = idle.root / "scratch"
    others = [write(parent / name, "mine") for name in ("notes", "slice-0-4", "sub/draft-1")]
    for path in others:
        # The first that a cache would evict.
        os.utime(path, (0, 0))
    start_blind_agent(idle, "reader", "--cache-dir", parent, "--cache-size", "256KiB")
    rows = add_rows(idle, 32_000)

    # Two readers at once, each of which reads eight times what the cache holds.
    cat = "schedctl shard cat rows --mode replicate > out-$RANK"
    idle.ctl("run", "--select", "node=reader", "--ranks", 2, "--", "sh", "-c", cat)

    assert [(idle.root / f"out-{rank}").read_text() == rows for rank in (0, 1)] == [True, True]
    assert 64 * KIB < bytes_in(parent / "schedd-cache") <= 256 * KIB
    assert [path.read_text() for path in others] == ["mine"] * 3


def test_a_node_that_sees_the_files_caches_none_of_their_rows(idle, holder):
    rows = add_rows(idle)

    assert cat_on(idle, "holder").stdout == rows

    assert bytes_in(cache_of(idle, "holder")) < len(rows) / 10


def test_the_cache_serves_another_epoch_when_the_holder_is_gone(apart, holder):
    rows = add_rows(apart)
    photos = add_photos(apart, 8, 100)
    second_epoch = ["--shuffle", "--epoch", 1]
    expected = cat_on(apart, "holder", *second_epoch).stdout
    assert cat_on(apart, "reader").stdout == rows
    assert photos_on(apart, "reader") == photos

    holder.kill()
    shutil.rmtree(apart.root / "data/photos")
    (apart.root / "data/rows.txt").unlink()

    assert cat_on(apart, "reader", *second_epoch).stdout == expected
    assert photos_on(apart, "reader") == photos


@pytest.mark.parametrize(
    "harm",
    [damage, lambda path: os.truncate(path, 3), lambda path: path.unlink()],
    ids=["changed", "cut off", "deleted"],
)
def test_what_is_damaged_in_the_cache_is_fetched_again(apart, harm):
    rows = add_rows(apart)
    photos = add_photos(apart, 8, 100)
    cat_on(apart, "reader")
    photos_on(apart, "reader")
    entries = list(cache_of(apart, "reader").iterdir())
    assert {"slice", "file", "index"} <= {path.name.split("-")[0] for path in entries}

    for path in entries:
        harm(path)

    assert cat_on(apart, "reader").stdout == rows
    assert photos_on(apart, "reader") == photos


def test_rows_are_read_through_a_cache_that_holds_no_block(idle, holder):
    start_blind_agent(idle, "reader", "--cache-size", "1KiB")
    rows = add_rows(idle)

    assert cat_on(idle, "reader").stdout == rows
    assert bytes_in(cache_of(idle, "reader")) <= KIB


def test_rows_are_read_when_the_cache_cannot_be_written(idle, holder):
    write(idle.root / "scratch/schedd-cache", "a file where the folder would be")
    start_blind_agent(idle, "reader", "--cache-dir", idle.root / "scratch")
    rows = add_rows(idle)

    assert cat_on(idle, "reader").stdout == rows


def test_a_file_larger_than_the_cache_is_an_error_that_names_it_and_the_flag(idle, holder):
    start_blind_agent(idle, "reader", "--cache-size", "64KiB")
    add_photos(idle, 1, 100 * KIB)

    failed = cat_on(idle, "reader", name="photos", code=1)

    assert failed.stdout == ""
    assert "--cache-size" in failed.stderr
    assert "0000.jpg" in failed.stderr


def test_every_path_can_be_opened_although_the_files_outgrow_the_cache(idle, holder):
    # There is room for eight batches, and so for those that are prefetched.
    start_blind_agent(idle, "reader", "--cache-size", "512KiB")
    photos = add_photos(idle, 200, 16 * KIB)

    assert photos_on(idle, "reader") == photos


def test_a_batch_larger_than_the_cache_can_be_opened_or_names_the_flag(idle, holder):
    start_blind_agent(idle, "reader", "--cache-size", "512KiB")
    add_photos(idle, 64, 16 * KIB)
    script = """
        for batch in schedd.get_dataset_shard("photos").iter_batches(batch_size=64):
            for record in batch:
                open(record["path"]).close()
    """

    done = run_on(idle, "reader", *python(script), code=None)

    assert done.returncode == 0 or "--cache-size" in done.stderr, done.stderr


def test_shard_cat_does_not_quietly_print_paths_that_the_cache_has_dropped(idle, holder):
    start_blind_agent(idle, "reader", "--cache-size", "512KiB")
    add_photos(idle, 200, 16 * KIB)

    # All of this fits in a pipe, so a slow program after `shard cat |` finds the same.
    done = cat_on(idle, "reader", name="photos", code=None)

    paths = [json.loads(line)["path"] for line in done.stdout.splitlines()]
    dropped = sum(not os.path.exists(path) for path in paths)
    assert (len(paths), dropped) == (200, 0) or "--cache-size" in done.stderr


# Files that are not as they were


def grow(path):
    path.write_bytes(path.read_bytes() + b"one more\n")


@pytest.mark.parametrize("change", [damage, grow])
def test_a_file_that_changed_on_the_holder_is_an_error_that_names_it(apart, change):
    rows = add_rows(apart)

    change(apart.root / "data/rows.txt")

    failed = cat_on(apart, "reader", code=1)
    assert f"{apart.root}/data/rows.txt has changed" in failed.stderr
    assert rows.startswith(failed.stdout)


def test_a_changed_file_is_still_called_changed_after_the_holder_has_looked_again(apart):
    add_rows(apart)
    grow(apart.root / "data/rows.txt")

    # Any new dataset makes the nodes look at all of them, as they also do every minute.
    add_photos(apart, 2, 10)

    failed = cat_on(apart, "reader", code=1)
    assert f"{apart.root}/data/rows.txt has changed" in failed.stderr


def test_a_changed_photo_is_an_error_on_every_node(apart):
    add_photos(apart, 8, 100)

    damage(apart.root / "data/photos/dog/0005.jpg")

    for node in ("holder", "reader"):
        assert "dog/0005.jpg has changed" in cat_on(apart, node, name="photos", code=1).stderr


@pytest.mark.parametrize("count", [2000, 10], ids=["of the same size", "of another size"])
def test_another_file_at_the_same_path_does_not_become_the_rows(apart, count):
    rows = add_rows(apart)
    photos = add_photos(apart, 4, 2000)

    write(own_disk(apart, "reader") / "rows.txt", lines(count, "odd"))
    write(own_disk(apart, "reader") / "photos/cat/0001.jpg", bytes(count))

    assert cat_on(apart, "reader").stdout == rows
    assert photos_on(apart, "reader") == photos


def test_a_node_with_other_files_of_the_same_size_is_not_said_to_see_the_dataset(idle):
    write(own_disk(idle, "reader") / "rows.txt", lines(2000, "odd"))
    start_blind_agent(idle, "reader")
    write(idle.root / "data/rows.txt", lines(2000))

    added = idle.json("dataset", "add", "rows", "data/rows.txt")

    # Otherwise jobs are drawn to it, and nobody is warned that they cannot read anything.
    assert added["nodes"] == []


# Failures in the middle of a read


@pytest.mark.parametrize("victim", ["data server", "agent", "head", "head and agent"])
def test_a_read_outlasts_a_kill(apart, holder, gate, victim):
    rows = add_rows(apart, 200_000)
    # The full pipe holds the reader back.
    script = f"schedctl shard cat rows | (read -r row; echo $row; {gate.wait}; cat) > out"
    job = apart.submit("--select", "node=reader", "--", "bash", "-o", "pipefail", "-c", script)
    out = apart.root / "out"
    wait_until(lambda: out.exists() and out.stat().st_size, "the first row")
    server = data_server_of(apart, "holder")
    daemons = [
        daemon for name, daemon in [("head", apart.head), ("agent", holder)] if name in victim
    ]

    for daemon in daemons:
        daemon.kill()
    if victim == "data server":
        os.kill(server, signal.SIGKILL)
    if victim != "head":
        wait_until(lambda: not is_running(server), "the data server to end")
    assert bytes_in(cache_of(apart, "reader")) < len(rows), "there is nothing left to fetch"
    gate.open()
    for daemon in daemons:
        daemon.start()

    assert apart.ctl("job", "wait", job, code=None).returncode == 0, apart.logs(job, "--stderr")
    assert apart.task(job)["attempt"] == 1
    is_whole = out.read_text() == rows
    assert is_whole


def test_a_restarted_head_learns_again_who_sees_the_files(apart):
    rows = add_rows(apart)

    apart.head.kill()
    apart.head.start()

    assert cat_on(apart, "reader").stdout == rows
    wait_for_holders(apart, ["holder"])


# The data server


def sources_of(cluster, name="rows"):
    """The dataset's id, its key, and the port of the first node that serves it."""
    dataset = cluster.json("dataset", "show", name)["id"]
    status, found = cluster.api("GET", f"/v1/sources/{dataset}?wait=20s")
    assert status == 200
    return dataset, found["key"], found["sources"][0]["port"]


def ask(port, method, path, key=None, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
    with contextlib.closing(connection):
        connection.request(method, path, body, {"Authorization": f"Bearer {key}"} if key else {})
        response = connection.getresponse()
        return response.status, response.read()


def test_the_data_server_listens_on_the_data_port(idle):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    idle.start_agent("holder", "--data-port", port)
    start_blind_agent(idle, "reader")
    rows = add_rows(idle)

    assert sources_of(idle)[2] == port
    assert cat_on(idle, "reader").stdout == rows


def test_a_data_port_that_is_taken_is_reported_and_used_once_it_is_free(idle):
    write(idle.root / "data/rows.txt", lines(10))
    idle.ctl("dataset", "add", "rows", "data/rows.txt")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        agent = idle.start_agent("holder", "--data-port", port)
        wait_until(lambda: f":{port}" in agent.output(), "the agent to complain")

    wait_for_holders(idle, ["holder"])
    assert sources_of(idle)[2] == port
    assert "--data-port" in agent.output()


def test_the_data_server_wants_the_key_of_that_very_dataset(idle, holder):
    rows = add_rows(idle, 10)
    add_photos(idle, 2, 10)
    dataset, key, port = sources_of(idle)
    path = f"/v1/slices/{dataset}/0"
    assert ask(port, "GET", path, key) == (200, rows.encode())

    for wrong in (None, key[:-1], key + "0", "0" * len(key), sources_of(idle, "photos")[1]):
        status, body = ask(port, "GET", path, wrong)
        assert (status, json.loads(body)["error"]["code"]) == (403, "forbidden"), wrong


def test_the_data_server_serves_only_what_the_head_names(idle, holder):
    add_rows(idle, 10)
    dataset, key, port = sources_of(idle)
    path = f"/v1/slices/{dataset}/0"
    assert ask(port, "GET", path, key)[0] == 200
    assert ask(port, "GET", f"/v1/slices/{dataset}0/0", key)[0] == 403

    idle.ctl("dataset", "remove", "rows")

    wait_until(lambda: ask(port, "GET", path, key)[0] == 403, "the dataset to be refused")


def test_the_data_server_refuses_bad_paths(idle, holder):
    rows = add_rows(idle, 10)
    write(folder_of(idle, "holder") / "private", "not for readers")
    dataset, key, port = sources_of(idle)
    expected = {
        "/": 404,
        f"{idle.root}/data/rows.txt": 404,
        f"/v1/slices/{dataset}": 404,
        f"/v1/slices/{dataset}/0/0": 404,
        f"/v1/slices/{dataset}/1": 404,
        f"/v1/slices/{dataset}/{2**63 - 1}": 404,
        f"/v1/slices/{dataset}/{2**64}": 400,
        f"/v1/slices/{dataset}/-1": 400,
        f"/v1/slices/{dataset}/..%2Fprivate": 400,
        "/v1/slices/..%2Fprivate/0": 403,
        f"/v1/copies/{dataset}/0": 404,
    }

    assert {path: ask(port, "GET", path, key)[0] for path in expected} == expected
    assert ask(port, "GET", f"/v1/slices/{dataset}/0", key) == (200, rows.encode())


@pytest.mark.parametrize("flags", [[], ["--upload"]], ids=["in place", "uploaded"])
def test_the_data_server_refuses_writes_to_a_finished_dataset(idle, holder, flags):
    rows = add_rows(idle, 10, *flags)
    dataset, key, port = sources_of(idle)
    xxh3_of_abc = 0x78AF5F94892F3950

    assert ask(port, "PUT", f"/v1/copies/{dataset}/0/{xxh3_of_abc}", key, b"abc")[0] == 409
    assert ask(port, "POST", f"/v1/copies/{dataset}/3", key)[0] == 409

    assert ask(port, "GET", f"/v1/slices/{dataset}/0", key) == (200, rows.encode())
    assert list(folder_of(idle, "holder").glob("copies/*.draft")) == []


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_the_data_server_runs_from_the_first_dataset_to_its_agents_end(idle, holder, how):
    run_on(idle, "holder", "true")
    assert data_server_of(idle, "holder") is None

    add_rows(idle, 10)
    server = data_server_of(idle, "holder")
    assert is_running(server)

    holder.stop(how)
    wait_until(lambda: not is_running(server), "the data server to end")
