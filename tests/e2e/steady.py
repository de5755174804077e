"""Traffic that must never fail, over new connections and over ones that stay open."""

import http.client
import threading
from collections import Counter
from collections.abc import Iterator

from harness import Failure, expect
from network import connect
from probe import Prober
from world import HOSTS, Json, resolve


def new_connections(prober: Prober, check: Json) -> Iterator[None]:
    while True:
        faults = list(prober.faults(check | {"count": 1}))
        expect(not faults, f"{check['to']}: {faults}")
        yield


def kept_http(client: str, service: str, port: int) -> Iterator[None]:
    peer = http.client.HTTPConnection(service, port)
    peer.auto_open = 0  # a closed connection is a fault, not a reason to dial again
    with connect(client, (resolve(service, HOSTS[client]), port)) as peer.sock:
        while True:
            peer.request("GET", "/", headers={"x-fail-first": "0"})
            response = peer.getresponse()
            expect((response.status, response.read()) == (200, b"hello"), f"kept HTTP: status {response.status}")
            yield


def kept_tcp(client: str, service: str, port: int) -> Iterator[None]:
    with connect(client, (resolve(service, HOSTS[client]), port)) as connection, connection.makefile("rb") as reader:
        reader.readline()
        while True:
            connection.sendall(b"ping\n")
            expect(reader.readline() == b"ping\n", "kept TCP: closed")
            yield


class Steady:
    """Each flow makes one request a step, on a thread of its own."""

    def __init__(self, flows: list[Iterator[None]]) -> None:
        self.faults: list[str] = []
        self.sent: Counter[int] = Counter()
        self.done = threading.Event()
        self.threads = [threading.Thread(target=self.drive, args=each, daemon=True) for each in enumerate(flows)]
        for thread in self.threads:
            thread.start()

    def drive(self, number: int, flow: Iterator[None]) -> None:
        try:
            while not self.done.wait(0.02):
                next(flow)
                self.sent[number] += 1
        except (Failure, OSError, http.client.HTTPException) as error:
            self.faults.append(f"flow {number}: {error!r}")

    def finish(self) -> int:
        self.done.set()
        for thread in self.threads:
            thread.join()
        expect(not self.faults, f"requests were lost: {self.faults}")
        expect(len(self.sent) == len(self.threads), "a flow sent nothing")
        return self.sent.total()
