"""A client that costs less than the head does, so that it is the head that gets measured."""

import json
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Request = tuple[str, str]


class Api:
    """One HTTP connection, on which a batch of requests is in flight together."""

    def __init__(self, state: Path) -> None:
        access = json.loads((state / "client.json").read_text())
        address = urlsplit(access["address"])
        self.headers = f"Host: {address.netloc}\r\nAuthorization: Bearer {access['token']}\r\n"
        self.socket = socket.create_connection((address.hostname, address.port or 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.answers = self.socket.makefile("rb")

    def send(self, requests: list[Request], header: Callable[[], str] = str) -> list[bytes]:
        """Sends each request line with its body, and returns the bodies of the answers."""
        texts = (
            f"{line} HTTP/1.1\r\n{self.headers}{header()}Content-Length: {len(body)}\r\n\r\n{body}"
            for line, body in requests
        )
        self.socket.sendall("".join(texts).encode())
        return [self.receive() for _ in requests]

    def receive(self) -> bytes:
        status = self.answers.readline()
        length = 0
        while header := self.answers.readline().strip():
            if header.startswith(b"Content-Length:"):
                length = int(header.split()[1])
        body = self.answers.read(length)
        if not status.startswith(b"HTTP/1.1 2"):
            raise RuntimeError(f"the head answered {status!r}: {body!r}")
        return body

    def ask(self, line: str, body: object = None) -> Any:
        return json.loads(self.send([(line, "" if body is None else json.dumps(body))])[0])

    def expect(self, state: str, requests: list[Request]) -> None:
        for body in self.send(requests):
            if json.loads(body).get("state") != state:
                raise RuntimeError(f"expected the state {state}, and got {body!r}")
