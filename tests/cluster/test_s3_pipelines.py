"""Pipelines that read from S3 and write to it."""

import json
import threading

import pytest
from benchmarks.local_store import READER, Answer
from harness import PATIENCE_S, wait_until
from pipeline_support import records_in, run_plan, start_plan, write_jsonl
from s3_support import get_folder, put_folder, refusal

# Three parts of an upload.
LARGE = b"".join(b"%0999d\n" % number for number in range(18_000))


@pytest.fixture
def large(cloud, prefix):
    (cloud.root / "large.txt").write_bytes(LARGE)
    return [{"read": "large.txt"}, {"write": f"{prefix}/out"}]


def open_uploads(store, prefix):
    return store.names_under(f"{prefix}/out", "uploads=")


def test_from_the_store_across_a_barrier_and_back(cloud, store, proxy, prefix):
    for number in range(3):
        write_jsonl(
            cloud.root / f"in/{number}.jsonl", [{"n": 1000 * number + i} for i in range(1000)]
        )
    put_folder(store, cloud.root / "in", f"{prefix}/in")
    stages = [{"read": f"{prefix}/in/*.jsonl", "partition_size": "4KiB"}, {"barrier": {"gpu": 1}}]
    done = run_plan(cloud, [*stages, {"map": "cat"}, {"write": f"{prefix}/a b+é/"}])
    assert done["outputs"] == [f"{prefix}/a b+é"]
    assert done["segments"][0]["partitions"] == 9
    assert done["segments"][0]["transfer_s"] > 0
    out = get_folder(store, f"{prefix}/a b+é", cloud.root / "out")
    assert records_in(out) == [{"n": n} for n in range(3000)]
    assert [r for r in proxy.requests if r.method == "PUT"][-1].target.endswith("/_SUCCESS")
    assert proxy.flaws == []


def test_a_rerun_skips_what_is_unchanged_there_and_removes_what_is_left_over(cloud, store, prefix):
    for name in "abc":
        store.put(f"{prefix}/in/{name}.csv", f"v\n{name}\n".encode())
    stages = [{"read": f"{prefix}/in"}, {"write": f"{prefix}/out"}]

    def skipped():
        return run_plan(cloud, stages)["segments"][0]["skipped"]

    assert [skipped(), skipped()] == [0, 3]
    store.put(f"{prefix}/in/a.csv", b"v\nz\n")
    store.put(f"{prefix}/out/part-00001.csv", b"v\n?\n")
    store.call("DELETE", f"{prefix[5:]}/in/c.csv")
    assert skipped() == 0
    assert store.names_under(f"{prefix}/out") == ["_SUCCESS", "part-00000.csv", "part-00001.csv"]
    assert [store.get(f"{prefix}/out/part-0000{n}.csv") for n in (0, 1)] == [b"v\nz\n", b"v\nb\n"]


def test_many_small_objects_share_tasks_and_are_fetched_together(cloud, store, proxy, prefix):
    for number in range(130):
        store.put(f"{prefix}/{number:03}.jsonl", b"%d\n" % number)
    together = threading.Barrier(10, timeout=PATIENCE_S)

    def meddle(request):
        if request.target[-9:-7] == "01":
            together.wait()

    proxy.meddle = meddle
    done = run_plan(cloud, [{"read": prefix}, {"write": "out"}])
    assert done["segments"][0]["partitions"] == 2
    assert records_in(cloud.root / "out") == list(range(130))


def test_a_task_that_is_tried_again_does_not_meet_the_failures_of_the_last(
    cloud, store, proxy, prefix
):
    for number in range(8):
        store.put(f"{prefix}/{number}.jsonl", b"%d\n" % number)
    failed = set()
    together = threading.Barrier(8, timeout=PATIENCE_S)

    def meddle(request):
        if not request.target.endswith(".jsonl") or request.target in failed:
            return None
        failed.add(request.target)
        together.wait()
        return refusal(503, "SlowDown")

    proxy.meddle = meddle
    stages = [{"read": prefix, "partition_size": "1MiB"}, {"write": "out"}]
    run_plan(cloud, stages, env={"AWS_MAX_ATTEMPTS": "1"}, retries=5)
    assert records_in(cloud.root / "out") == list(range(8))


def test_a_map_can_open_the_paths_of_objects(cloud, store, prefix):
    store.put(f"{prefix}/cat/1.jpg", b"meow\n")
    opener = {"map": "cut -d'\"' -f4 | xargs cat", "output": "lines"}
    run_plan(cloud, [{"read": prefix}, opener, {"write": "out"}])
    assert (cloud.root / "out/part-00000.txt").read_text() == "meow\n"


def test_a_large_part_is_uploaded_in_parts_through_faults(cloud, store, proxy, prefix, large):
    seen = set()

    def meddle(request):
        if "upload" not in request.target or request.method == "GET":
            return None
        is_first = request.target not in seen
        seen.add(request.target)
        if is_first and request.method == "POST" and "uploadId" in request.target:
            # It is done, and the answer is lost.
            store.send(request)
            return Answer(0, {}, cut_at=-1)
        if is_first:
            # Amazon may fail after it has said 200.
            return refusal(200 if request.method == "POST" else 503, "InternalError")
        return None

    proxy.meddle = meddle
    assert run_plan(cloud, large)["segments"][0]["retried"] == 0
    assert store.get(f"{prefix}/out/part-00000.txt") == LARGE
    assert sum("partNumber" in target for target in seen) == 3
    assert (open_uploads(store, prefix), proxy.flaws) == ([], [])
    assert run_plan(cloud, large)["segments"][0]["skipped"] == 1


def test_a_failed_write_is_aborted_and_leaves_no_success_mark(cloud, store, proxy, prefix, large):
    store.put(f"{prefix}/out/_SUCCESS", b"")
    proxy.meddle = lambda r: refusal(403, "AccessDenied") if "partNumber=2" in r.target else None
    failed = run_plan(cloud, large, code=1)
    assert f"cannot write {prefix}/out/part-00000.txt: access is denied" in failed["reason"]
    assert failed["failure"]["attempts"] == 1
    assert (store.names_under(f"{prefix}/out"), open_uploads(store, prefix)) == ([], [])


def test_a_cancel_aborts_the_upload(cloud, store, proxy, prefix, large, gate):
    read, write = large
    pipeline = start_plan(cloud, [read, {"map": f"cat; {gate.wait}"}, write])
    wait_until(lambda: open_uploads(store, prefix), "the upload to begin")
    cloud.ctl("pipeline", "cancel", pipeline)
    cloud.wait_for_state("pipeline", pipeline, "cancelled")
    wait_until(lambda: not open_uploads(store, prefix), "the upload to be aborted")
    assert store.names_under(f"{prefix}/out") == []


def test_what_a_killed_writer_left_open_is_aborted_by_the_next_run(cloud, store, prefix, large):
    for name in ("part-00000.txt", ".theirs"):
        store.call("POST", f"{prefix[5:]}/out/{name}", "uploads=")
    run_plan(cloud, large)
    assert open_uploads(store, prefix) == [".theirs"]


def test_an_object_that_changes_during_a_run_fails_it_at_once(cloud, store, prefix, gate):
    for name in "ab":
        store.put(f"{prefix}/{name}.txt", b"old\n")
    blocker = cloud.submit("--cpu", 4, "--", "sh", "-c", gate.wait)
    pipeline = start_plan(cloud, [{"read": prefix}, {"write": "out"}])
    store.put(f"{prefix}/b.txt", b"new\n")
    cloud.ctl("job", "cancel", blocker)
    failed = cloud.wait_for_state("pipeline", pipeline, "failed")
    assert f"{prefix}/b.txt has changed" in failed["reason"]
    assert failed["failure"]["attempts"] == 1
    assert not (cloud.root / "out/_SUCCESS").exists()


@pytest.mark.parametrize(
    ("read", "write", "cause"),
    [
        ("{}/in", "{}/in", "this would overwrite, or become, the input"),
        ("{}/**/*.txt", "{}/new", "this would overwrite, or become, the input"),
        ("{}/in", "{}/other", "holds other files than a pipeline's parts, such as 'a/b.txt'"),
        ("{}/in", "s3://absent/out", "has no bucket 'absent'"),
        ("{}/absent", "out", "no such object"),
    ],
)
def test_a_plan_that_cannot_work_is_refused_before_it_runs(
    cloud, store, prefix, read, write, cause
):
    for key in ("in/a.txt", "other/a/b.txt"):
        store.put(f"{prefix}/{key}", b"a\n")
    stages = [{"read": read.format(prefix)}, {"write": write.format(prefix)}]
    (cloud.root / "plan.json").write_text(json.dumps({"stages": stages}))
    assert cause in cloud.ctl("pipeline", "run", "plan.json", code=2).stderr
    assert cloud.json("pipeline", "list") == []


def test_credentials_that_cannot_write_fail_the_first_part(cloud, store, prefix):
    store.put(f"{prefix}/a.txt", b"a\n")
    stages = [{"read": f"{prefix}/a.txt"}, {"write": f"{prefix}/out"}]
    failed = run_plan(cloud, stages, env=READER.variables(), code=1)
    assert f"cannot write {prefix}/out/part-00000.txt: access is denied" in failed["reason"]
