"""Datasets that are copied into the cluster with `dataset add --upload`."""

import gzip
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest
from harness import PATIENCE_S, wait_until
from namespaces import mounting
from separate_disks import (
    SMALL_BLOCKS,
    add_rows,
    cat_on,
    copies_on,
    damage,
    data_server_of,
    files_in,
    folder_of,
    lines,
    photos_on,
    start_agents,
    wait_for_holders,
    write,
)


def upload_rows(cluster, holders, *flags):
    """Only the uploaded copies are left."""
    rows = add_rows(cluster, 2000, "--upload", *flags, holders=holders)
    (cluster.root / "data/rows.txt").unlink()
    return rows


def test_an_upload_gives_the_rows_of_its_files_after_they_are_deleted(idle):
    start_agents(idle, "ab")
    # More than is sent in one call.
    write(idle.root / "data/text/0.txt", lines(40_000))
    write(idle.root / "data/text/1.txt.gz", gzip.compress(lines(500, "zip").encode()))
    photos = [("cat", b"purr"), ("dog", bytes(range(256)) * 200)]
    for label, content in photos:
        write(idle.root / f"data/photos/{label}/0.jpg", content)
    shard = ["--shuffle", "--rank", 1, "--world-size", 3]
    idle.ctl("dataset", "add", "in-place", "data/text", *SMALL_BLOCKS)
    shuffled = idle.ctl("shard", "cat", "in-place", *shard).stdout.splitlines()

    added = idle.ctl("dataset", "add", "rows", "data/text", "--upload", *SMALL_BLOCKS)
    idle.ctl("dataset", "add", "photos", "data/photos", "--upload", *SMALL_BLOCKS)
    shutil.rmtree(idle.root / "data")
    start_agents(idle, ["late"])

    assert "kept on a and b" in added.stdout
    for node in ("a", "late"):
        assert cat_on(idle, node).stdout.split("\n") == (lines(40_000) + lines(500, "zip")).split(
            "\n"
        )
        assert cat_on(idle, node, *shard).stdout.splitlines() == shuffled
        assert photos_on(idle, node) == photos


def test_an_upload_does_not_follow_later_changes_to_its_files(idle):
    start_agents(idle, "a")
    rows = upload_rows(idle, "a")

    write(idle.root / "data/rows.txt", lines(2000, "odd"))

    assert cat_on(idle, "a").stdout == rows
    idle.ctl("dataset", "verify", "rows")


@pytest.mark.parametrize(("copies", "kept"), [(None, 2), (1, 1), (3, 3), (5, 3)])
def test_an_upload_is_kept_on_as_many_nodes_as_asked_if_there_are_as_many(idle, copies, kept):
    start_agents(idle, "abc")
    write(idle.root / "rows.txt", lines(10))
    flags = ["--copies", copies] if copies else []

    added = idle.json("dataset", "add", "rows", "rows.txt", "--upload", *flags)

    with_a_copy = [node for node in "abc" if copies_on(idle, node)]
    assert len(with_a_copy) == kept
    assert added["uploaded"]
    wait_for_holders(idle, with_a_copy)


def test_uploads_are_spread_over_the_nodes(idle):
    start_agents(idle, "abc")
    write(idle.root / "rows.txt", lines(10))

    for name in ("one", "two", "three"):
        idle.ctl("dataset", "add", name, "rows.txt", "--upload")

    assert [len(copies_on(idle, node)) for node in "abc"] == [2, 2, 2]


@pytest.mark.parametrize("lost", "ab")
def test_an_upload_is_read_when_one_of_its_nodes_is_dead(idle, lost):
    agents = start_agents(idle, "ab")
    rows = upload_rows(idle, "ab")

    agents[lost].kill()

    assert idle.ctl("shard", "cat", "rows").stdout == rows
    assert f"node {lost} " in idle.ctl("dataset", "verify", "rows", code=1).stderr


def test_an_upload_whose_nodes_are_all_gone_says_where_it_was_and_can_be_added_again(idle):
    agents = start_agents(idle, ["first"])
    rows = upload_rows(idle, ["first"])
    agents["first"].kill()
    idle.ctl("node", "remove", "first")
    start_agents(idle, ["second"])

    assert "uploaded to first" in idle.json("dataset", "show", "rows")["warnings"][0]
    assert "first" in cat_on(idle, "second", code=1).stderr

    upload_rows(idle, ["second"])
    assert cat_on(idle, "second").stdout == rows


def test_a_damaged_copy_is_found_by_verify_and_passed_over_by_readers(idle):
    start_agents(idle, "ab")
    rows = upload_rows(idle, "ab")
    idle.ctl("dataset", "verify", "rows")

    damage(*copies_on(idle, "a"))

    assert cat_on(idle, "a").stdout == rows
    # Although this fills the cache with the right bytes.
    assert idle.ctl("shard", "cat", "rows").stdout == rows
    [problem] = idle.json("dataset", "verify", "rows", code=1)["problems"]
    assert problem.startswith("node a ")
    assert "damaged" in problem


def test_a_block_that_is_damaged_in_every_copy_is_an_error_and_never_other_rows(idle):
    start_agents(idle, "ab")
    rows = upload_rows(idle, "ab")

    for node in "ab":
        damage(*copies_on(idle, node))

    failed = cat_on(idle, "a", code=1)
    assert "damaged" in failed.stderr
    assert rows.startswith(failed.stdout)


def test_an_acknowledged_upload_outlasts_a_kill_of_everything(idle):
    agents = start_agents(idle, "ab")
    path = write(idle.root / "rows.txt", lines(2000))
    idle.ctl("dataset", "add", "rows", path, "--upload", *SMALL_BLOCKS)

    idle.close()
    path.unlink()
    for daemon in (idle.head, *agents.values()):
        daemon.start()

    assert idle.ctl("shard", "cat", "rows").stdout == lines(2000)
    wait_for_holders(idle, "ab")
    idle.ctl("dataset", "verify", "rows")


def test_an_upload_needs_a_node(idle):
    write(idle.root / "data/rows.txt", lines(10))

    dataset = idle.ctl("dataset", "add", "rows", "data/rows.txt", "--upload", code=1)
    job = idle.ctl("submit", "--upload", "data", "--", "true", code=1)

    assert "start an agent" in dataset.stderr
    assert "start an agent" in job.stderr
    assert idle.json("dataset", "list") == idle.json("job", "list", "--all") == []


def test_an_upload_passes_over_a_node_whose_agent_has_just_stopped(idle):
    agents = start_agents(idle, "abc")
    write(idle.root / "data/rows.txt", lines(10))

    agents["a"].stop()

    idle.ctl("dataset", "add", "rows", "data/rows.txt", "--upload")
    wait_for_holders(idle, "bc")


def catches(pid, number):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("SigCgt:")[2].split()[0], 16) >> (number - 1) & 1


@pytest.mark.parametrize("mishap", ["interrupt", "kill", "changed file"])
def test_an_upload_that_does_not_finish_adds_nothing_and_can_be_done_again(idle, mishap):
    start_agents(idle, "a")
    path = write(idle.root / "data/rows.txt", lines(40_000))
    idle.ctl("dataset", "add", "earlier", path)
    # With the node's server stopped, the upload waits between indexing and sending.
    server = wait_until(lambda: data_server_of(idle, "a"), "the data server")
    os.kill(server, signal.SIGSTOP)
    adding = idle.ctl_in_background("dataset", "add", "rows", path, "--upload", *SMALL_BLOCKS)
    wait_until(lambda: catches(adding.pid, signal.SIGINT), "the upload to begin")

    if mishap == "changed file":
        # Only its end, so that some of it is sent.
        write(path, lines(39_999) + lines(1, "odd"))
    else:
        adding.send_signal(signal.SIGINT if mishap == "interrupt" else signal.SIGKILL)
    os.kill(server, signal.SIGCONT)

    _, errors = adding.communicate(timeout=PATIENCE_S)
    assert adding.returncode != 0
    assert [dataset["name"] for dataset in idle.json("dataset", "list")] == ["earlier"]
    if mishap != "kill":
        assert ("interrupted" if mishap == "interrupt" else "rows.txt has changed") in errors
        wait_until(lambda: not copies_on(idle, "a"), "the part that was sent to go")
    rows = upload_rows(idle, "a")
    assert cat_on(idle, "a").stdout == rows


def test_an_upload_passes_over_a_full_disk_or_fails_naming_it(idle):
    start_agents(idle, "a")
    copies = folder_of(idle, "a").with_name("small") / "copies"
    copies.mkdir(parents=True)
    idle.start_agent("small", prefix=mounting("-t", "tmpfs", "-o", "size=64k", "tmpfs", copies))
    write(idle.root / "rows.txt", lines(2000))

    added = idle.ctl("dataset", "add", "rows", "rows.txt", "--upload")
    idle.ctl("node", "drain", "a")
    failed = idle.ctl("dataset", "add", "again", "rows.txt", "--upload", code=1)

    for done in (added, failed):
        assert "node small" in done.stderr
        assert "No space left" in done.stderr
    assert [dataset["nodes"] for dataset in idle.json("dataset", "list")] == [["a"]]
    wait_until(lambda: len(copies_on(idle, "a")) == 1, "the part that was sent first to go")


def test_remove_deletes_the_copies_also_on_a_node_that_was_away(idle):
    agents = start_agents(idle, "ab")
    add_rows(idle, 10, "--upload", holders="ab")
    agents["b"].kill()

    idle.ctl("dataset", "remove", "rows")

    wait_until(lambda: not copies_on(idle, "a"), "the copy on a to go")
    assert len(copies_on(idle, "b")) == 1
    agents["b"].start()
    wait_until(lambda: not copies_on(idle, "b"), "the copy on b to go")
    assert (idle.root / "data/rows.txt").read_text() == lines(10)


def test_export_brings_an_upload_back(idle):
    start_agents(idle, "a")
    rows = upload_rows(idle, "a")
    photos = {"cat/a b.jpg": b"purr", "dog/empty.jpg": b"", "dog/large.jpg": bytes(50_000)}
    for name, content in photos.items():
        write(idle.root / "data/photos" / name, content)
    idle.ctl("dataset", "add", "photos", "data/photos", "--upload", *SMALL_BLOCKS)
    shutil.rmtree(idle.root / "data")

    idle.ctl("dataset", "export", "rows", "rows-out")
    idle.ctl("dataset", "export", "photos", "photos-out")

    parts = sorted(files_in(idle.root / "rows-out").items())
    assert b"".join(content for _, content in parts).decode() == rows
    assert files_in(idle.root / "photos-out") == photos


def test_an_upload_passes_over_a_node_whose_data_server_cannot_start(idle):
    write(idle.root / "rows.txt", lines(10))
    idle.start_agent("good")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        idle.start_agent("broken", "--data-port", taken.getsockname()[1])

        added = idle.ctl("dataset", "add", "rows", "rows.txt", "--upload")

    assert "kept on good" in added.stdout
    assert "without node broken" in added.stderr


def test_adding_again_while_the_holder_restarts_leaves_the_dataset_alone(idle):
    holder = idle.start_agent("holder")
    add_rows(idle, 10, "--upload")
    before = idle.json("dataset", "show", "rows")["id"]
    idle.start_agent("other")
    holder.kill()
    wait_until(lambda: idle.node("holder")["reason"], "the head to notice")

    add_rows(idle, 10, "--upload")

    assert idle.json("dataset", "show", "rows")["id"] == before


def test_a_reader_turns_from_a_frozen_node_to_the_other_copy(idle):
    for node in "ab":
        idle.start_agent(node)
    rows = add_rows(idle, 10, "--upload", holders="ab")
    os.kill(data_server_of(idle, "a"), signal.SIGSTOP)

    # Each picks a node at random, and none may find the rows in a cache.
    idle.env["SCHEDD_CACHE_SIZE"] = "0"
    readers = [idle.ctl_in_background("shard", "cat", "rows") for _ in range(12)]

    assert [reader.communicate(timeout=PATIENCE_S)[0] for reader in readers] == [rows] * 12
