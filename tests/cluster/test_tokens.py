"""Tokens, their roles, who may change what, and users' allowances and usage."""

import contextlib
import hashlib
import hmac
import json
import re
import shlex
import sqlite3
import stat

import pytest
from harness import wait_until
from pipeline_support import write_plan
from service_support import WORKER, Service, message_of
from token_support import Holder


def roles(cluster):
    """Of the tokens that are not the head's own."""
    return [(t["user"], t["role"]) for t in cluster.json("token", "list") if not t["file"]]


def own_user(cluster):
    return next(t["user"] for t in cluster.json("token", "list") if t["file"] == "client.json")


def by_name(cluster, *words):
    return {user["name"]: user for user in cluster.json(*words)}


def restart(cluster, sql=None, rows=((),)):
    cluster.head.kill()
    if sql:
        with contextlib.closing(sqlite3.connect(cluster.state / "schedd.db")) as database, database:
            database.executemany(sql, rows)
    cluster.head.start()


def test_a_token_is_only_in_its_private_file(idle):
    out = idle.root / "alice.json"
    out.write_text("what was there")
    out.chmod(0o644)

    assert "--force" in idle.ctl("token", "create", "alice", "--out", out, code=2).stderr
    assert out.read_text() == "what was there"

    made = idle.ctl("--json", "token", "create", "alice", "--out", "alice.json", "--force")

    access = json.loads(out.read_text())
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert list(idle.root.glob("alice.json*")) == [out]
    assert access["address"] == idle.access()["address"]
    assert idle.json("--access", out, "submit", "--", "true")["user"] == "alice"
    assert roles(idle) == [("alice", "user")]
    listed = idle.ctl("token", "list").stdout + idle.ctl("token", "list", "--json").stdout
    stored = b"".join(file.read_bytes() for file in idle.state.glob("schedd.db*"))
    assert access["token"] not in made.stdout + made.stderr + listed + idle.head.output()
    assert access["token"].encode() not in stored


@pytest.mark.parametrize(
    ("line", "code", "says"),
    [
        ("alice", 2, "--out FILE"),
        ("alice --out -", 2, "never printed"),
        ("alice --out state", 2, "not a plain file"),
        ("alice --out state/client.json", 2, "that this command uses"),
        ("alice --out absent/a.json", 1, "cannot write absent/a.json"),
        ("alice --role raeder --out a.json", 2, "did you mean 'reader'"),
        ("alice --role caller --unix-user ann --out a.json", 2, "runs no work"),
        ("alice --unix-user 1000 --out a.json", 2, "give the name"),
        ("alice --unix-user ../ann --out a.json", 2, "not a Unix user's name"),
        ("alice --unix-user= --out a.json", 2, "--unix-user"),
        ("al/ice --out a.json", 2, "not a valid name"),
        (f"{'a' * 129} --out a.json", 2, "1 to 128"),
    ],
)
def test_a_refused_request_leaves_no_token_and_no_file(idle, line, code, says):
    before = sorted(idle.root.iterdir())
    assert says in idle.ctl("token", "create", *line.split(), code=code).stderr
    assert roles(idle) == []
    assert sorted(idle.root.iterdir()) == before


def test_the_api_chooses_a_secret_or_takes_one_once(idle):
    status, made = idle.api("POST", "/v1/tokens", {"user": "alice"})
    assert (status, made["role"]) == (201, "user")
    assert idle.api("GET", "/v1/jobs", None, {"Authorization": f"Bearer {made['token']}"})[0] == 200

    assert idle.api("POST", "/v1/tokens", {"user": "alice", "token": made["token"]})[1] == made
    assert idle.api("POST", "/v1/tokens", {"user": "bob", "token": made["token"]})[0] == 409
    for body in ({}, {"user": ""}, {"user": 5}, {"user": "bob", "token": "short"}):
        assert idle.api("POST", "/v1/tokens", body)[0] == 400, body
    assert roles(idle) == [("alice", "user")]


def test_a_users_tokens_share_one_unix_user(idle):
    def create(line, **options):
        return idle.ctl("token", "create", *line.split(), "--out", "t", "--force", **options)

    def unix_users():
        return [t["unix_user"] for t in idle.json("token", "list") if t["user"] == "alice"]

    create("alice --unix-user ann")
    create("alice --role reader")
    restart(idle)
    assert "give --unix-user ann" in create("alice", code=1).stderr
    assert "--replace" in create("alice --role admin --unix-user root", code=1).stderr
    assert "head's own" in create(f"{own_user(idle)} --unix-user ann --replace", code=1).stderr
    create("alice --role admin --unix-user ann")
    assert unix_users() == ["ann", None, "ann"]
    assert " ann " in idle.ctl("token", "list").stdout

    create("alice --unix-user ann@example.org --replace")
    assert unix_users() == ["ann@example.org"]


def test_revoking_ends_all_of_a_users_tokens_and_none_of_their_jobs(solo, gate):
    alice, watching, bob = Holder(solo, "alice"), Holder(solo, "alice", "reader"), Holder(solo, "b")
    job = alice.json("submit -- sh -c", f"{gate.wait}; schedctl report done=1")["id"]
    solo.wait_for_state("job", job, "running")

    assert "2 tokens" in solo.ctl("token", "revoke", "alice").stdout

    alice.ctl("status", code=125)
    watching.ctl("status", code=125)
    bob.ctl("status")
    gate.open()
    solo.ctl("job", "wait", job)
    assert "has no token" in solo.ctl("token", "revoke", "alice", code=1).stderr
    assert "alice" in by_name(solo, "usage")


def test_the_heads_own_tokens_cannot_be_revoked(idle):
    me = own_user(idle)
    second = Holder(idle, me, "admin")
    idle.ctl("token", "revoke", me)
    second.ctl("status", code=125)
    for user, file in [(me, "client.json"), ("agent", "agent.json")]:
        assert f"own, in {file}" in idle.ctl("token", "revoke", user, code=1).stderr


def test_a_replaced_client_json_can_be_revoked(idle):
    old = (idle.state / "client.json").rename(idle.root / "old.json")
    restart(idle)
    idle.ctl("token", "revoke", own_user(idle))
    assert idle.api("GET", "/v1/status")[0] == 200
    bearer = {"Authorization": f"Bearer {json.loads(old.read_text())['token']}"}
    assert idle.api("GET", "/v1/status", None, bearer)[0] == 401


def test_tokens_revocations_and_allowances_survive_a_kill(idle):
    alice, bob = Holder(idle, "alice"), Holder(idle, "bob")
    watcher = Holder(idle, "watcher", "reader")
    idle.ctl("user", "set", "alice", "--weight", 2.5, "--gpu-limit", 3, "--max-priority", -1)
    idle.ctl("token", "revoke", "bob")
    before = idle.json("token", "list"), idle.json("user", "list")

    restart(idle)

    assert (idle.json("token", "list"), alice.json("user list")) == before
    bob.ctl("status", code=125)
    watcher.ctl("submit -- true", code=1)


def test_there_is_a_limit_on_tokens(idle):
    rows = [(f"{number:064x}", f"u{number % 1500}") for number in range(10_000 - 3)]
    restart(idle, "INSERT INTO tokens (sha256, user, role) VALUES (?, ?, 'user')", rows)
    Holder(idle, "last").ctl("status")

    assert "10000 tokens" in idle.ctl("token", "create", "x", "--out", "x.json", code=1).stderr

    assert not list(idle.root.glob("x.json*"))
    assert len(idle.json("token", "list")) == 10_000
    assert len(by_name(idle, "user", "list")) == len(by_name(idle, "usage")) == 1502
    assert len(idle.ctl("user", "set", "x", "--weight", 2, code=1).stderr) < 500
    idle.ctl("token", "revoke", "u1")
    Holder(idle, "x").ctl("status")


def test_an_agent_joins_with_a_token_of_its_own(idle):
    idle.start_agent("far", "--cpu", 1, "--access", Holder(idle, "far", "agent").file)
    assert idle.ctl("run", "--", "echo", "hello").stdout == "hello\n"
    assert "far" not in by_name(idle, "user", "list")


def test_a_reader_follows_logs_and_is_told_why_it_cannot_submit(solo):
    solo.ctl("run", "--", "echo", "hello")
    reader = Holder(solo, "watcher", "reader")
    assert reader.ctl("job logs 1 --follow").stdout == "hello\n"
    assert "only looks" in reader.ctl("submit -- true", code=1).stderr


def test_a_caller_only_calls(solo):
    Service(solo).deploy()
    shop = Holder(solo, "shop", "caller")
    assert shop.json("service call echo 7")["item"] == 7
    assert shop.api("POST", "/v1/models/echo:predict", {"instances": [1]})[0] == 200
    assert "no service 'ehco'" in shop.ctl("service call ehco 7", code=1).stderr
    assert "only calls services" in shop.ctl("service remove echo", code=1).stderr


def test_jobs_are_changed_only_by_their_owners_and_admins(idle):
    alice, bob = Holder(idle, "alice"), Holder(idle, "bob")
    before = alice.json("submit -- true")
    for verb in ("cancel", "stop", "pause", "resume", "retry", "cancel --task 0"):
        assert bob.is_refused(f"job {verb} 1")
    assert bob.is_refused("job set 1 --priority 1")
    assert bob.is_refused("pool remove job-1")
    assert "alice" in message_of(bob.api("POST", "/v1/jobs/01/cancel"), 403)
    assert "bob has submitted no job" in bob.ctl("job cancel last", code=1).stderr
    assert bob.json("job show 1") == before

    assert alice.json("job set last --priority -3")["priority"] == -3
    assert idle.json("job", "cancel", 1)["state"] == "cancelled"
    restart(idle)
    assert bob.is_refused("job retry 1")
    retried = alice.json("job retry 1")
    assert (retried["state"], retried["user"]) == ("pending", "alice")


def test_a_task_is_a_user_even_if_an_admin_submitted_it(solo):
    alice = Holder(solo, "alice")
    job = alice.json("submit --cpu 99 -- true")["id"]
    refused = solo.ctl("run", "--", "schedctl", "job", "cancel", job, code=1)
    assert "belongs to alice" in refused.stderr
    assert "task's token" in solo.ctl("run", "--", "schedctl", "token", "list", code=1).stderr
    alice.ctl("run -- schedctl job cancel", job)
    assert solo.job(job)["state"] == "cancelled"


def test_anothers_group_can_be_used_but_not_removed_or_made_again(solo):
    alice, bob = Holder(solo, "alice"), Holder(solo, "bob")
    bob.ctl("group create team-b --bundle cpu=1")
    alice.ctl("group create team-a --bundle cpu=1")
    assert bob.is_refused("group remove team-a --force")
    assert bob.is_refused("group remove --prefix team")
    assert bob.is_refused("group create team-a --bundle cpu=1")
    assert [group["state"] for group in solo.json("group", "list")] == ["ready", "ready"]

    bob.ctl("run --group team-a -- true")
    alice.ctl("group remove team-a --wait")
    assert bob.json("group create team-a --bundle cpu=2")["user"] == "bob"
    solo.ctl("group", "remove", "--prefix", "team")


def test_anothers_pool_can_be_used_only_as_it_is(idle):
    alice, bob = Holder(idle, "alice"), Holder(idle, "bob")
    alice.ctl("pool set tune --max-staging 5 --removal-delay 9s")
    assert bob.is_refused("pool set tune --max-parallel 1")
    assert bob.is_refused("pool remove tune")
    assert bob.is_refused("submit --pool tune --max-staging 6 -- true")
    assert bob.is_refused("submit --pool tune --removal-delay 0 -- true")
    bob.ctl("submit --pool tune -- true")
    bob.ctl("submit --pool tune --max-staging 5 -- true")

    alice.ctl("pool set tune --max-staging 7")
    bob.ctl("job cancel last")
    bob.ctl("job retry last")

    pool = bob.json("pool show tune")
    assert (pool["user"], pool["max_staging"], pool["removal_delay_s"]) == ("alice", 7, 9)


def test_a_service_stays_its_owners(solo):
    alice, bob = Holder(solo, "alice"), Holder(solo, "bob")
    alice.ctl("service deploy echo --wait --", *WORKER, "one")
    assert bob.is_refused("service deploy echo --", *WORKER, "two")
    for line in ("set echo --replicas 2", "restart echo", "remove echo"):
        assert bob.is_refused(f"service {line}")
    assert bob.json("service call echo 7")["item"] == 7

    restarted = solo.json("service", "restart", "echo", "--wait")
    assert (restarted["user"], restarted["version"]) == ("alice", 2)
    alice.ctl("service remove echo")


def test_anothers_dataset_can_be_read_but_not_replaced(solo):
    alice, bob = Holder(solo, "alice"), Holder(solo, "bob")
    (solo.root / "rows.txt").write_text("a row\n")
    plan = write_plan(solo, [{"read": "rows.txt"}, {"write": {"dataset": "made"}}])
    alice.ctl("dataset add rows rows.txt")
    alice.ctl("pipeline run", plan)

    assert bob.is_refused("dataset remove rows")
    assert bob.is_refused("dataset add rows rows.txt --upload")
    assert bob.is_refused("pipeline run --fresh", plan)
    assert bob.ctl("shard cat made").stdout == "a row\n"

    alice.ctl("dataset remove made")
    bob.ctl("pipeline run", plan)
    assert alice.is_refused("dataset remove made", owner="bob")


def test_two_users_can_upload_the_same_folder(solo):
    (solo.root / "code").mkdir()
    (solo.root / "code/note").write_text("hello\n")
    for name in ("alice", "bob"):
        assert Holder(solo, name).ctl("run --upload code -- cat note").stdout == "hello\n"


def test_a_pipeline_is_its_owners_and_its_segments_have_its_priority(idle):
    alice, bob = Holder(idle, "alice"), Holder(idle, "bob")
    (idle.root / "rows.txt").write_text("a row\n")
    stages = [{"read": "rows.txt"}, {"barrier": {"gpu": 1}}, {"map": "cat"}, {"write": "out"}]
    alice.ctl("pipeline run --detach", write_plan(idle, stages, priority=7))
    assert [job["priority"] for job in idle.json("job", "list")] == [7, 7]
    assert bob.is_refused("pipeline cancel 1")
    assert bob.is_refused("job cancel 1")
    assert alice.json("pipeline cancel 1 --wait")["state"] == "cancelled"


def test_an_allowance_changes_only_where_it_is_named(idle):
    alice = Holder(idle, "alice")

    def after(*flags):
        user = idle.json("user", "set", "alice", *flags)
        assert by_name(idle, "user", "list")["alice"] == user
        return user["weight"], user["gpu_limit"], user["max_priority"]

    assert after("--gpu-limit", 2.5) == (1, 2.5, None)
    assert after("--weight", 0.5, "--max-priority", 3) == (0.5, 2.5, 3)
    assert "2.5" in alice.ctl("submit --gpu 3 -- true", code=2).stderr
    assert "3" in alice.ctl("submit --priority 4 -- true", code=2).stderr
    assert after("--gpu-limit", "none") == (0.5, None, 3)
    assert after("--gpu-limit", 0, "--max-priority", "none") == (0.5, 0, None)
    alice.ctl("submit --priority 4 -- true")
    assert "admin's token" in alice.ctl("user set alice --weight 9", code=1).stderr


def test_an_unknown_user_is_refused_with_the_known_ones(idle):
    Holder(idle, "alice")
    said = idle.ctl("user", "set", "alcie", "--weight", 2, code=1).stderr
    assert "'alcie'" in said and "alice" in said and own_user(idle) in said
    assert "alcie" not in by_name(idle, "user", "list")


def test_the_heads_own_user_may_have_any_name(idle):
    name = "CORP\\a b/c@d$"
    restart(idle, "UPDATE tokens SET user = ? WHERE role = 'admin'", [(name,)])
    assert idle.json("user", "set", name, "--weight", 2)["name"] == name
    idle.ctl("token", "create", name, "--out", "second.json")
    idle.ctl("token", "revoke", name)


def test_usage_counts_what_was_held_in_the_period(solo):
    alice = Holder(solo, "alice")
    Holder(solo, "bob")
    alice.ctl("group create held --bundle cpu=1,gpu=2 --wait")
    wait_until(lambda: by_name(solo, "usage")["alice"]["gpu_hours"] > 1 / 3600, "a GPU-second")
    holding = by_name(solo, "usage")["alice"]
    assert (holding["gpus"], holding["share"], holding["fair_share"]) == (2, 1, 1)

    alice.ctl("group remove held --wait")
    restart(solo)

    users = by_name(solo, "usage", "--since", "366d")
    assert users["alice"]["gpu_hours"] >= holding["gpu_hours"]
    assert users["alice"]["gpu_hours"] == pytest.approx(2 * users["alice"]["cpu_hours"])
    assert users["alice"]["recent_share"] > 0
    assert (users["alice"]["gpus"], users["bob"]["gpu_hours"]) == (0, 0)
    assert solo.ctl("usage").stdout.splitlines()[1].startswith("alice ")


def test_the_queues_keys_reach_the_job_from_flags_and_files(idle):
    (idle.root / "job.yaml").write_text("command: [x]\npriority: 5\ncheckpoint-dir: ~/kept\n")
    idle.submit("--", "true")
    assert "PRIORITY" not in idle.ctl("job", "list").stdout
    idle.submit("-f", "job.yaml")
    idle.submit("-f", "job.yaml", "--priority", -2, "--preemptible", "--checkpoint-dir", "here")

    jobs = idle.json("job", "list")
    assert [(job["priority"], job["preemptible"], job["checkpoint_dir"]) for job in jobs] == [
        (0, False, None),
        (5, False, f"{idle.root}/kept"),
        (-2, True, f"{idle.root}/here"),
    ]
    assert "-2, preemptible" in idle.ctl("job", "list").stdout
    assert f"{idle.root}/here" in idle.ctl("job", "show", 3).stdout


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("submit --priority 1001 -- true", "from -1000 to 1000"),
        ("submit --priority high -- true", "from -1000 to 1000"),
        ("submit --preemptible --group g -- true", "keeps its room"),
        ("submit --checkpoint-dir '' -- true", "--checkpoint-dir"),
        ("job set 1", "--priority or --time-limit"),
        ("job set 1 --time-limit 5", "1h30m"),
        ("user set alice", "--weight, --gpu-limit or --max-priority"),
        ("user set alice --weight 0", "from 0.001 to 1000"),
        ("user set alice --weight nan", "from 0.001 to 1000"),
        ("user set alice --gpu-limit -1", "or none"),
        ("user set alice --gpu-limit 0.00001", "0.0001"),
        ("user set alice --max-priority 1.5", "from -1000 to 1000"),
        ("user set '' --weight 1", "1 to 256"),
        ("token revoke ''", "1 to 256"),
        ("usage --since 367d", "up to 366d"),
        ("usage --since 0", "above 0"),
    ],
)
def test_bad_input_is_refused_before_the_head_is_asked(cluster, line, says):
    assert says in cluster.ctl(*shlex.split(line), code=2).stderr


def test_the_api_refuses_bad_input_too(idle):
    Holder(idle, "alice")
    before = idle.json("user", "list")
    for body in ({}, {"weight": "2"}, {"gpu_limit": "all"}, {"weight": 2, "max_priority": 1001}):
        assert idle.api("PATCH", "/v1/users/alice", body)[0] == 400, body
    assert "366d" in message_of(idle.api("GET", "/v1/usage?since=400d"), 400)
    relative = {"command": ["true"], "checkpoint_dir": "here"}
    assert "absolute" in message_of(idle.api("POST", "/v1/jobs", relative), 400)
    assert idle.json("user", "list") == before


def test_hashes_and_signatures_are_the_standard_ones_that_stored_keys_were_used_with(solo):
    token = solo.ctl("run", "--", "printenv", "SCHEDD_TOKEN").stdout.strip()
    with contextlib.closing(sqlite3.connect(solo.state / "schedd.db")) as database:
        [[key]] = database.execute("SELECT value FROM meta WHERE key = 'signing_key'")
        hashes = [row[0] for row in database.execute("SELECT sha256 FROM tokens")]

    rank, signature = re.fullmatch(r"\D*(.*)\.(\w+)", token).groups()
    assert signature == hmac.new(key.encode(), rank.encode(), "sha256").hexdigest()
    assert hashlib.sha256(solo.access()["token"].encode()).hexdigest() in hashes
