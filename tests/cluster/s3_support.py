"""Clusters that reach a real S3 server, through a proxy that can watch and spoil their requests."""

import hashlib
import re
import secrets
import shutil
import threading

import pytest
from benchmarks.local_store import (
    BUCKET,
    READER,
    STRANGER,
    WRITER,
    Answer,
    Relay,
    running,
    running_store,
    signature_of,
)

SECRETS = dict([WRITER, READER, STRANGER])


def refusal(status, code, headers=None, more=""):
    """As Amazon words one."""
    body = f"<Error><Code>{code}</Code><Message>refused by the proxy</Message>{more}</Error>"
    return Answer(status, headers or {}, f'<?xml version="1.0"?>\n{body}'.encode())


def flaw_in_signature(request):
    """Holds a request to Amazon's rules, some of which SeaweedFS is lenient about."""
    if "authorization" not in request.headers:
        return None
    key_id, scope, signed, signature = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        request.headers["authorization"],
    ).groups()
    names = signed.split(";")
    needed = {"host"} | {name for name in request.headers if name.startswith("x-amz-")}
    if names != sorted(names) or not needed <= set(names):
        return "its signed headers"
    if request.headers.get("x-amz-content-sha256") != hashlib.sha256(request.body).hexdigest():
        return "its payload hash"
    if signature != signature_of(request, names, scope, SECRETS.get(key_id, "")):
        return "its signature"
    return None


class Proxy(Relay):
    """`meddle` may answer a request itself, or give None to pass it on."""

    def __init__(self, store):
        super().__init__(self.pass_on)
        self.store = store
        self.meddle = lambda request: None
        self.requests = []
        self.flaws = []
        self.bytes_sent = 0
        self.lock = threading.Lock()

    def pass_on(self, request):
        with self.lock:
            self.requests.append(request)
            if flaw := flaw_in_signature(request):
                self.flaws.append((flaw, request.target))
        answer = self.meddle(request) or self.store.send(request)
        with self.lock:
            self.bytes_sent += len(answer.body)
        return answer


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed, which scripts/test installs")
    with running_store(tmp_path_factory.mktemp("store")) as started:
        yield started


@pytest.fixture
def proxy(store):
    with running(Proxy(store)) as started:
        yield started


@pytest.fixture
def prefix():
    """A place of this test's own."""
    return f"s3://{BUCKET}/{secrets.token_hex(4)}"


@pytest.fixture
def cloud(cluster, proxy):
    """Like `solo`, with a writer's credentials in the shell that started it and that uses it."""
    cluster.env |= WRITER.variables() | {"AWS_ENDPOINT_URL": proxy.endpoint}
    cluster.start_head("--name", "local", "--cpu", 4, "--gpu", 2)
    return cluster


def put_folder(store, folder, url):
    for path in folder.rglob("*"):
        if path.is_file():
            store.put(f"{url}/{path.relative_to(folder)}", path.read_bytes())


def get_folder(store, url, folder):
    folder.mkdir()
    for name in store.names_under(url):
        (folder / name).write_bytes(store.get(f"{url}/{name}"))
    return folder
