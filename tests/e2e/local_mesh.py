"""A mesh under `lateen up`, for a test to use."""

import http.client
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import expect
from planes import start, wait_for

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/harbor"


@dataclass
class Mesh:
    process: subprocess.Popen[bytes]
    log: Path

    def said(self, pattern: str) -> list[str]:
        return re.findall(pattern, self.log.read_text())

    def wait_until_said(self, pattern: str, times: int = 1) -> None:
        def has_said() -> bool:
            expect(self.process.poll() is None, f"lateen up has ended:\n{self.log.read_text()}")
            return len(self.said(pattern)) >= times

        wait_for(f"the line `{pattern}`", has_said, 40)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Waits until the mesh has got over what the block does to its pods."""
        earlier = len(self.said("The mesh is ready"))
        yield
        self.wait_until_said("The mesh is ready", earlier + 1)

    def port(self, gateway: str = "") -> int:
        return int(self.said(rf"{gateway}, port \d+, is at http://localhost:(\d+)")[-1])

    def connect(self, gateway: str = "") -> closing[http.client.HTTPConnection]:
        return closing(http.client.HTTPConnection("127.0.0.1", self.port(gateway), timeout=30))

    def interrupt(self) -> int:
        """As Ctrl-C does."""
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(20)


@contextmanager
def running(command: list[object], log: Path) -> Iterator[Mesh]:
    with start(command, log, process_group=0) as process:
        try:
            mesh = Mesh(process, log)
            mesh.wait_until_said("The mesh is ready")
            yield mesh
        finally:
            process.kill()


def ask(gateway: http.client.HTTPConnection, method: str = "GET", path: str = "/") -> tuple[int, str]:
    gateway.request(method, path)
    response = gateway.getresponse()
    return response.status, response.read().decode()


def version(gateway: http.client.HTTPConnection) -> str:
    """Which of the example's versions answers, or else what does."""
    _, answer = ask(gateway)
    return match[1] if (match := re.match(r"sail-(v\d)-", answer)) else answer


def reweigh(folder: Path, weight: int) -> None:
    """Gives v2 this share of the example's route."""
    route, weights = folder / "route.yaml", iter([100 - weight, weight])
    route.write_text(re.sub(r"weight: \d+", lambda _: f"weight: {next(weights)}", route.read_text()))
