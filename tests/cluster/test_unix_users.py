"""Work that runs as its token's Unix user has that user's ids, and can use every feature."""

import functools
import json
import os
import signal
from pathlib import Path

from harness import PYTHON, Gate, is_running, wait_until
from namespaces import Network, mounting, start_head_in
from pipeline_support import records_in
from unix_users import (  # noqa: F401
    LAB,
    UIDS,
    Person,
    with_alice,
    with_bob,
    with_machine,
    with_node,
)

UID_SERVICE = "import os, schedd; schedd.serve(lambda items: [os.getuid() for _ in items])"
TRIALS = """
import os, schedd
def trial(params):
    schedd.report(step=1, loss=0.5)
    return {"uid": os.getuid(), "pid": os.getpid()}
schedd.trials(trial)
"""


def test_a_task_has_its_users_ids_and_nothing_of_roots(machine, node, alice):
    script = 'cat /proc/self/status; echo "Env: $HOME $USER $LOGNAME $SHELL" > /dev/stdout'

    lines = alice.sh(script).stdout.splitlines()

    status = {name: rest.split() for name, _, rest in (line.partition(":") for line in lines)}
    assert status["Uid"] == status["Gid"] == [str(alice.uid)] * 4
    assert status["Groups"] == [str(alice.uid), str(LAB)]
    assert status["Env"] == [str(alice.home), "alice", "alice", "/bin/bash"]
    assert {int(status[field][0], 16) for field in ("CapPrm", "CapEff", "SigBlk")} == {0}
    assert alice.ctl("run", "--", "ls", "/proc/self/fd").stdout.split() == ["0", "1", "2", "3"]
    assert alice.json("job", "show", "last")["unix_user"] == "alice"
    assert machine.ctl("run", "--", "id", "-u").stdout == "0\n"


def test_the_user_comes_from_the_token_and_passes_to_all_that_follows(machine, node, alice):
    assert alice.api("POST", "/v1/jobs", {"command": ["id"], "unix_user": "root"})[0] == 400
    inner = "schedctl run -- id -un; schedctl run --no-capture -- id -un"
    driver = ["--driver", "--bundle", "{}", "--bundle", "cpu=1"]
    assert alice.sh(inner, *driver).stdout == "alice\nalice\n"

    failed = alice.submit("--", "sh", "-c", "id -un; false")
    alice.ctl("job", "wait", failed, code=1)
    machine.ctl("job", "retry", failed)
    alice.ctl("job", "wait", failed, code=1)
    assert machine.logs(failed, "--attempt", 2) == "alice\n"


def test_a_task_starts_at_home_or_at_the_top(machine, node, alice):
    for person, home in ((alice, alice.home), (Person(machine, "hal", "homeless"), "/")):
        job = person.api("POST", "/v1/jobs?wait=1m", {"command": ["pwd"]})[1]
        assert machine.logs(job["id"]) == f"{home}\n"


def test_the_agents_aws_credentials_are_not_a_users(machine, alice):
    machine.start_node("keyed", env={"AWS_SECRET_ACCESS_KEY": "agent's", "AWS_REGION": "near"})
    assert alice.sh('echo "$AWS_SECRET_ACCESS_KEY/$AWS_REGION"').stdout == "/near\n"


def test_the_heads_own_agent_needs_no_settings_for_it(machine):
    machine.head.stop()
    machine.start_head(prefix=mounting("-t", "tmpfs", "-o", "mode=755", "none", "/var/lib"))

    said = Person(machine, "guest", "nobody").sh('id -un; echo "$SCHEDD_CACHE_DIR"').stdout

    assert said.startswith("nobody\n/var/lib/schedd-users/")


def test_it_waits_for_an_agent_that_is_root(machine, alice):
    machine.start_node("plain", as_user=UIDS["bob"])
    machine.ctl("group", "create", "theirs", "--bundle", "cpu=1", "--wait")
    job = alice.submit("--", "id", "-un")

    waiting = alice.json("job", "show", job)
    assert (waiting["state"], waiting["select"]) == ("pending", [])
    assert "no node that is up has an agent that is root" in waiting["reason"]
    assert "the agent is not root" in alice.failure_to_start("--group", "theirs", "--", "true")

    machine.start_node("a")
    alice.ctl("job", "wait", job)
    assert (machine.logs(job), machine.task(job)["nodes"]) == ("alice\n", ["a"])
    assert machine.node("a")["labels"] == {"node": "a"}
    elsewhere = alice.submit("--select", "node=plain", "--", "true")
    assert "nodes whose agents are root" in machine.job(elsewhere)["reason"]


def test_an_unknown_user_cannot_start(machine, node):
    reason = Person(machine, "stan", "stranger").failure_to_start("--", "true")

    assert "there is no Unix user 'stranger'" in reason
    assert machine.node("a")["state"] == "up"


def test_outputs_checkpoints_gangs_and_limits_work(machine, node, alice):
    flags = ["--output", "logs/{rank}.txt", "--checkpoint-dir", "saved", "--ranks", 2]
    alice.sh('echo $RANK; touch "$SCHEDD_CHECKPOINT_DIR/$RANK"', *flags)

    assert (alice.home / "logs/1.txt").read_text() == "1\n"
    assert len(list(alice.home.glob("saved/*/*/*"))) == 2
    assert {path.stat().st_uid for path in alice.home.rglob("*")} == {alice.uid}

    greedy = "import time; held = b'x' * (128 << 20); time.sleep(600)"
    alice.ctl("run", "--memory", "32MiB", "--", PYTHON, "-c", greedy, code=137)
    assert alice.json("job", "tasks", "last")[0]["cause"] == "out_of_memory"


def test_a_restarted_agent_adopts_and_stops_it(machine, node, alice):
    script = "trap 'echo asked; exit' TERM; echo ready; while sleep 0.02; do :; done"
    job = alice.submit("--", "sh", "-c", script)
    wait_until(lambda: machine.logs(job) == "ready\n")

    node.stop()
    node.start()
    alice.ctl("job", "cancel", job)

    machine.wait_for_state("job", job, "cancelled")
    assert (machine.logs(job), machine.task(job)["attempt"]) == ("ready\nasked\n", 1)


def test_what_a_killed_keeper_leaves_is_killed(machine, node, alice):
    job = alice.submit("--", "sh", "-c", "echo $PPID $$; exec sleep 600")
    keeper, task = map(int, wait_until(lambda: machine.logs(job)).split())

    os.kill(keeper, signal.SIGKILL)

    wait_until(lambda: machine.task(job)["attempt"] == 2)
    assert not is_running(task)


def test_workers_are_warm_for_one_user_only(machine, node, alice, bob):
    flags = ["--reuse", "--pool", "warm", "--cwd", "/", "--array", "1-2", "--max-parallel", 1]
    results = {}
    for person in (alice, bob):
        job = person.submit(*flags, "--", PYTHON, "-c", TRIALS)
        person.ctl("job", "wait", job)
        results[person.uid] = {(row["uid"], row["pid"]) for row in machine.column(job, "results")}
        assert len(person.json("job", "reports", job)) == 2

    assert all([uid for uid, _ in workers] == [owner] for owner, workers in results.items())


def test_a_service_stays_its_users_whoever_deploys_it(machine, node, alice):
    def served_by():
        return machine.api("POST", "/v1/services/who/predict", 1)[1]

    alice.ctl("service", "deploy", "who", "--wait", "--", PYTHON, "-c", UID_SERVICE)
    assert served_by() == alice.uid

    assert machine.api("POST", "/v1/services/who/restart?wait=1m")[1]["version"] == 2
    assert served_by() == alice.uid

    code = machine.folder("private/code", 0o700)
    (code / "serve.py").write_text(UID_SERVICE)
    machine.ctl("service", "deploy", "who", "--wait", "--upload", code, "--", PYTHON, "serve.py")
    assert machine.json("service", "show", "who")["version"] == 3
    assert served_by() == alice.uid


def test_uploads_and_datasets_reach_a_task(machine, node, alice):
    alice.write("code/run.sh", "schedctl shard cat sent; schedctl shard cat kept; touch made")
    alice.ctl("dataset", "add", "sent", alice.write("sent.txt", "1\n2\n"), "--upload")
    alice.ctl("dataset", "add", "kept", alice.write("kept.txt", "3\n"))
    in_python = "import schedd; print(*schedd.get_dataset_shard('sent').iter_batches(batch_size=2))"

    assert alice.ctl("run", "--upload", "code", "--", "sh", "run.sh").stdout == "1\n2\n3\n"
    assert "'2'" in alice.ctl("run", "--dataset", "sent", "--", PYTHON, "-c", in_python).stdout
    assert "cannot run 'nothing'" in alice.failure_to_start("--upload", "code", "--", "nothing")
    assert alice.json("dataset", "show", "kept")["nodes"] == ["a"]


def test_a_pipeline_moves_blocks_between_nodes_and_leaves_nothing(machine, node, alice):
    other = machine.start_node("b", "--resource", "b=4")
    for number in range(3):
        alice.write(f"in/{number}.jsonl", json.dumps({"n": number}) + "\n")
    machine.folder("alice/out", 0o700, alice.uid)
    gate = Gate(machine.shared / "gate")
    stages = [
        {"read": "in/*.jsonl", "partition_size": 1, "resources": {"a": 1}},
        {"barrier": {"b": 1}},
        {"map": f"{gate.wait}; cat", "id": "held"},
        {"write": "out/"},
        {"write": {"dataset": "made"}, "from": ["held"]},
    ]
    plan = alice.write("plan.json", json.dumps({"stages": stages}))

    pipeline = alice.json("pipeline", "run", plan, "--detach")["id"]
    blocks = wait_until(lambda: list(machine.users_dir.glob(f"*/{alice.uid}/scratch/*")))
    assert {block.parent.stat().st_uid for block in blocks} == {alice.uid}
    gate.open()
    alice.ctl("pipeline", "wait", pipeline)

    assert records_in(alice.home / "out") == [{"n": 0}, {"n": 1}, {"n": 2}]
    assert {path.stat().st_uid for path in (alice.home / "out").iterdir()} == {alice.uid}
    assert len(alice.sh("schedctl shard cat made").stdout.splitlines()) == 3
    wait_until(lambda: not list(machine.users_dir.glob("*/*/scratch/*")), "the blocks to go")
    for name, agent in (("a", node), ("b", other)):
        machine.ctl("node", "remove", name, "--force")
        agent.process.wait()
    assert list(machine.users_dir.iterdir()) == []


def test_an_idle_agent_leaves_nothing_when_it_stops(machine, node, alice):
    own = Path(alice.sh('echo "$SCHEDD_CACHE_DIR"').stdout.strip())
    assert (own.stat().st_uid, own.stat().st_mode & 0o777) == (alice.uid, 0o700)
    wait_until(lambda: not list(machine.state.glob("nodes/*/a/journals/*")))

    node.stop()

    assert list(machine.users_dir.iterdir()) == []


def test_tasks_data_and_services_work_under_tls(machine):
    with Network() as network:
        machine.head.stop()
        start_head_in(network, machine, "--no-agent")
        for name in "ab":
            machine.start_node(name, "--resource", f"{name}=4", prefix=network.add_node().prefix)
        machine.ctl = functools.partial(machine.ctl, prefix=network.add_node().prefix)
        alice = Person(machine, "ann", "alice")

        said = alice.sh('echo "$SCHEDD_ADDRESS"; schedctl run -- id -un').stdout
        assert said.startswith("https://") and said.endswith("\nalice\n")

        # Only one node has the copy, so the other fetches it.
        alice.ctl("dataset", "add", "d", alice.write("d.txt", "row\n"), "--upload", "--copies", 1)
        loop = [PYTHON, "-c", "import schedd; print(*schedd.get_dataset_shard('d').iter_batches())"]
        for name in "ab":
            assert "row" in alice.ctl("run", "--select", f"node={name}", "--", *loop).stdout

        alice.write("in.jsonl", '{"n": 1}\n')
        machine.folder("alice/out", 0o700, alice.uid)
        stages = [
            {"read": "in.jsonl", "resources": {"a": 1}},
            {"barrier": {"b": 1}},
            {"map": "cat; id -u"},
            {"write": "out/"},
        ]
        alice.ctl("pipeline", "run", alice.write("plan.json", json.dumps({"stages": stages})))
        assert records_in(alice.home / "out") == [{"n": 1}, alice.uid]

        alice.ctl("service", "deploy", "who", "--wait", "--", PYTHON, "-c", UID_SERVICE)
        assert int(alice.ctl("service", "call", "who", "1").stdout) == alice.uid


def test_a_tasks_cgroup_is_roots_and_its_kill_is_reported(machine, alice):
    """Against a stand-in directory, as in test_machine_limits.py."""
    cgroup = machine.folder("cgroup", 0o755)
    (cgroup / "cgroup.controllers").write_text("memory\n")
    machine.start_node("a", "--cgroup", cgroup)
    job = alice.submit("--memory", "64MiB", "--", "sh", "-c", "echo $(id -u) $$; exec sleep 600")
    uid, pid = map(int, wait_until(lambda: machine.logs(job)).split())

    [limit] = cgroup.glob("*/memory.max")
    assert (uid, int(limit.read_text())) == (alice.uid, 64 * 2**20)
    assert int(limit.with_name("cgroup.procs").read_text()) in machine.processes()
    # Their owner could raise the limit, or leave.
    assert {path.stat().st_uid for path in cgroup.rglob("*")} == {0}

    limit.with_name("memory.events").write_text("oom 1\noom_kill 1\n")
    os.kill(pid, signal.SIGKILL)
    machine.wait_for_state("job", job, "failed")
    assert machine.task(job)["cause"] == "out_of_memory"
