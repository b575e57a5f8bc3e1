"""A machine with Unix users of its own, which only the cluster's agents can see."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BIN, Cluster, Daemon
from namespaces import mounting

UIDS = {"alice": 61001, "bob": 61002, "homeless": 61003}
# Only alice is in this group.
LAB = 61100


class Machine(Cluster):
    """Its root can be entered by all, unlike pytest's folders, and its programs by root alone."""

    def __init__(self):
        super().__init__(Path(tempfile.mkdtemp(prefix="schedd-test-", dir="/tmp")))
        self.root.chmod(0o755)
        self.users_dir = self.root / "users"
        self.private = self.folder("private", 0o700)
        self.shared = self.folder("shared", 0o1777)
        self.programs = self.folder("private/bin", 0o755)
        self.env["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"
        passwd = ["root:x:0:0::/root:/bin/sh"]
        group = ["root:x:0:", f"lab:x:{LAB}:alice"]
        for name, uid in UIDS.items():
            passwd.append(f"{name}:x:{uid}:{uid}::{self.root / name}:/bin/bash")
            group.append(f"{name}:x:{uid}:")
        (self.root / "passwd").write_text("\n".join(passwd) + "\n")
        (self.root / "group").write_text("\n".join(group) + "\n")

    def folder(self, name, mode, owner=0):
        path = self.root / name
        path.mkdir()
        path.chmod(mode)
        os.chown(path, owner, owner)
        return path

    def start_node(self, name, *flags, as_user=None, prefix=(), env=None):
        """An agent. One that is not root gets programs, state and an access file within reach."""
        programs, become = self.programs, []
        if as_user is not None:
            own = self.folder(f"node-{name}", 0o700, as_user)
            programs = self.folder(f"node-{name}/bin", 0o755)
            os.chown(shutil.copy(self.state / "agent.json", own), as_user, as_user)
            flags = (*flags, "--state-dir", own)
            become = ["setpriv", f"--reuid={as_user}", f"--regid={as_user}", "--clear-groups"]
        prefix = [
            *prefix,
            *mounting("--bind", self.root / "passwd", "/etc/passwd"),
            *mounting("--bind", self.root / "group", "/etc/group"),
            *mounting("--bind", BIN, programs),
            *become,
        ]
        if "--users-dir" not in flags:
            flags = (*flags, "--users-dir", self.users_dir)
        agent = self.daemon("agent", "--name", name, "--cpu", 4, *flags, prefix=prefix, env=env)
        agent.command[len(prefix)] = str(programs / "schedd")
        return agent.start()


class Person:
    """Holds a token with a Unix user, and works in that user's home.

    Their schedctl runs as root, and so can ask for what they could not have read themselves.
    """

    def __init__(self, machine, name, unix_user=None, role="user"):
        self.machine = machine
        self.uid = UIDS.get(unix_user)
        self.home = machine.shared
        if unix_user in ("alice", "bob"):
            self.home = machine.folder(unix_user, 0o700, self.uid)
        self.file = machine.private / f"{name}.json"
        flags = ["--unix-user", unix_user] if unix_user else []
        machine.ctl("token", "create", name, "--role", role, *flags, "--out", self.file)
        self.token = json.loads(self.file.read_text())["token"]

    def ctl(self, *words, **options):
        return self.machine.ctl("--access", self.file, *words, **({"cwd": self.home} | options))

    def json(self, *words, **options):
        return json.loads(self.ctl("--json", *words, **options).stdout)

    def sh(self, script, *flags, **options):
        """Runs it as a task."""
        return self.ctl("run", *flags, "--", "sh", "-c", script, **options)

    def submit(self, *words):
        return int(self.ctl("submit", *words).stdout)

    def refusal(self, *words):
        return self.ctl(*words, code=1).stderr

    def failure_to_start(self, *words):
        job = self.submit(*words)
        self.ctl("job", "wait", job, code=1)
        task = self.json("job", "tasks", job)[0]
        assert task["cause"] == "start_failed", task
        return task["reason"]

    def api(self, method, path, body=None):
        return self.machine.api(method, path, body, {"Authorization": f"Bearer {self.token}"})

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
        for made in (path.parent, path):
            os.chown(made, self.uid, self.uid)
        return path


@pytest.fixture(name="machine")
def with_machine():
    """A head without nodes."""
    if os.geteuid() != 0:
        pytest.skip("running tasks as other users takes root")
    made = Machine()
    try:
        made.start_head("--no-agent")
        yield made
    finally:
        made.close()
        outputs = [one.log.read_text() for one in made.children if isinstance(one, Daemon)]
        shutil.rmtree(made.root)
    # pytest shows this only if the test failed.
    print(*outputs, sep="\n---\n")
    for fault in ("broken invariant", "Sanitizer", "runtime error:"):
        assert not any(fault in output for output in outputs)


@pytest.fixture(name="node")
def with_node(machine):
    """The agent of the node `a`, which is root."""
    return machine.start_node("a", "--resource", "a=4")


@pytest.fixture(name="alice")
def with_alice(machine):
    return Person(machine, "ann", "alice")


@pytest.fixture(name="bob")
def with_bob(machine):
    return Person(machine, "ben", "bob")
