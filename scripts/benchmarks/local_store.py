"""A real S3 server on loopback, and a relay to put before it, for benchmarks and tests."""

import contextlib
import hashlib
import hmac
import http.client
import json
import os
import secrets
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote
from xml.etree import ElementTree

BUCKET = "data"
# Anybody may read this one.
PUBLIC_BUCKET = "public"
REGION = "us-east-1"
SERVERS = ("s3", "master", "volume", "filer")
PATIENCE_S = 120


class Keys(NamedTuple):
    key_id: str
    secret: str

    def variables(self) -> dict[str, str]:
        return {"AWS_ACCESS_KEY_ID": self.key_id, "AWS_SECRET_ACCESS_KEY": self.secret}


WRITER = Keys("WRITERKEYID", "writer/secret+1")
READER = Keys("READERKEYID", "reader/secret+2")
# It is known, and may read only the public bucket.
STRANGER = Keys("STRANGERKEYID", "stranger/secret+3")


@dataclass
class Request:
    method: str
    target: str
    # By their names in lower case.
    headers: dict[str, str]
    body: bytes = b""


@dataclass
class Answer:
    status: int
    headers: dict[str, str]
    body: bytes = b""
    # Hangs up after so many bytes of the body or, if it is negative, without a word.
    cut_at: int | None = None


def signature_of(request: Request, names: list[str], scope: str, secret: str) -> str:
    """By Amazon's rules, from what the request means rather than how it is spelt."""
    path, _, query = request.target.partition("?")
    pairs = [(quote(k, ""), quote(v, "")) for k, v in parse_qsl(query, keep_blank_values=True)]
    canonical = [
        request.method,
        quote(unquote(path)),
        "&".join(f"{name}={value}" for name, value in sorted(pairs)),
        "".join(f"{name}:{request.headers[name]}\n" for name in names),
        ";".join(names),
        hashlib.sha256(request.body).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    text = f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def sign(request: Request, keys: Keys) -> None:
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    request.headers["x-amz-date"] = now
    request.headers["x-amz-content-sha256"] = hashlib.sha256(request.body).hexdigest()
    names = sorted(name for name in request.headers if name == "host" or name.startswith("x-amz-"))
    scope = f"{now[:8]}/{REGION}/s3/aws4_request"
    request.headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={keys.key_id}/{scope}, SignedHeaders={';'.join(names)}, "
        f"Signature={signature_of(request, names, scope, keys.secret)}"
    )


class Store:
    """SeaweedFS, which checks signatures. A loopback address of its own keeps its ports free."""

    def __init__(self) -> None:
        self.host = ".".join(["127", *(str(1 + secrets.randbelow(254)) for _ in range(3))])
        # It names sockets in /tmp by their ports, so two servers must differ in those too.
        self.port = 10_000 + os.getpid() % 1200 * 2 * len(SERVERS)

    def send(self, request: Request) -> Answer:
        connection = http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE_S)
        with contextlib.closing(connection):
            connection.request(request.method, request.target, request.body, request.headers)
            answer = connection.getresponse()
            headers = {name.lower(): value for name, value in answer.getheaders()}
            return Answer(answer.status, headers, answer.read())

    def call(self, method: str, path: str, query: str = "", body: bytes = b"") -> bytes:
        target = "/" + quote(path) + (f"?{query}" if query else "")
        request = Request(method, target, {"host": f"{self.host}:{self.port}"}, body)
        sign(request, WRITER)
        answer = self.send(request)
        if answer.status // 100 != 2:
            raise OSError(f"{method} {target} gave {answer.status}: {answer.body!r}")
        return answer.body

    def put(self, url: str, content: bytes) -> None:
        self.call("PUT", url.removeprefix("s3://"), body=content)

    def get(self, url: str) -> bytes:
        return self.call("GET", url.removeprefix("s3://"))

    def names_under(self, url: str, listing: str = "list-type=2") -> list[str]:
        """The first page of objects or, with `uploads=`, of uploads that are open."""
        bucket, _, key = url.removeprefix("s3://").partition("/")
        page = ElementTree.fromstring(
            self.call("GET", bucket, f"prefix={quote(key, '')}&{listing}")
        )
        keys = (entry.text or "" for entry in page.findall("./*/{*}Key"))
        return sorted(name.removeprefix(f"{key}/") for name in keys if name.startswith(f"{key}/"))


def _identities() -> dict[str, Any]:
    public = [f"Read:{PUBLIC_BUCKET}", f"List:{PUBLIC_BUCKET}"]
    rights = {
        WRITER: ["Admin", "Read", "List", "Write"],
        READER: ["Read", "List"],
        STRANGER: public,
    }
    known = [
        {"name": id_, "credentials": [{"accessKey": id_, "secretKey": secret}], "actions": actions}
        for (id_, secret), actions in rights.items()
    ]
    return {"identities": [*known, {"name": "anonymous", "actions": public}]}


@contextlib.contextmanager
def running_store(folder: Path) -> Iterator[Store]:
    store = Store()
    (folder / "s3.json").write_text(json.dumps(_identities()))
    command = ["weed", "server", f"-dir={folder}", f"-ip={store.host}", f"-ip.bind={store.host}"]
    command += ["-s3", f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0"]
    command += ["-s3.domainName=localhost", "-master.telemetry=false", "-master.peers=none"]
    command += ["-volume.max=64", "-master.volumeSizeLimitMB=1024"]
    command += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
    grpc_ports = {name: store.port + 2 * place + 1 for place, name in enumerate(SERVERS)}
    for name, port in grpc_ports.items():
        command += [f"-{name}.port={port - 1}", f"-{name}.port.grpc={port}"]
    log = folder / "weed.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + PATIENCE_S
            while not _takes_objects(store):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"SeaweedFS did not start: {log.read_text()[-2000:]}")
                time.sleep(0.1)
            yield store
        finally:
            server.kill()
            for name, port in grpc_ports.items():
                Path(f"/tmp/seaweedfs-{name}-grpc-{port}.sock").unlink(missing_ok=True)


def _takes_objects(store: Store) -> bool:
    try:
        for bucket in (BUCKET, PUBLIC_BUCKET):
            with contextlib.suppress(OSError):
                store.call("PUT", bucket)
            store.put(f"s3://{bucket}/ready", b"yes")
    except (OSError, http.client.HTTPException):
        return False
    return True


class _Relaying(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Relay"

    def relay(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        headers.pop("expect", None)
        body = self.rfile.read(int(headers.get("content-length", 0)))
        answer = self.server.answer(Request(self.command, self.path, headers, body))
        if answer.cut_at is None or answer.cut_at >= 0:
            self.send_response_only(answer.status)
            answer.headers.pop("transfer-encoding", None)
            for name, value in ({"content-length": str(len(answer.body))} | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body[: answer.cut_at])
        if answer.cut_at is not None:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def handle(self) -> None:
        # A client that has been stopped hangs up at any point.
        with contextlib.suppress(ConnectionError):
            super().handle()


class Relay(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, answer: Callable[[Request], Answer]) -> None:
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.answer = answer
        self.endpoint = f"http://127.0.0.1:{self.server_port}"


@contextlib.contextmanager
def running(relay: Relay) -> Iterator[Relay]:
    with relay:
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
