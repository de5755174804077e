"""Runs a copy of examples/harbor with `lateen up`, edits its weights, and shows where requests go."""

import http.client
import os
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

import harness
from harness import expect
from local_mesh import EXAMPLE, ask, reweigh, running, version

WEIGHTS = [10, 25, 50, 90, 100]  # of v2, starting with the example's own
REQUESTS, SECONDS, WIDTH = 600, 2.2, 30
PAUSE = 0.3  # between an edit and the first request


def measure(gateway: http.client.HTTPConnection, weight: int) -> None:
    answers: Counter[str] = Counter()
    started = time.monotonic()
    for sent in range(1, REQUESTS + 1):
        answers[version(gateway)] += 1
        share = answers["v2"] / sent
        if sent == REQUESTS or (sent % 20 == 0 and sys.stdout.isatty()):
            bar = ("█" * round(share * WIDTH)).rjust(WIDTH, "░")
            line = f"  {100 - weight:3}:{weight:<3}   v1 {1 - share:4.0%} {bar} {share:4.0%} v2"
            print(line, end="\n" if sent == REQUESTS else "\r", flush=True)
        time.sleep(max(0, started + SECONDS * sent / REQUESTS - time.monotonic()))
    # Five standard deviations, and a few requests that may have set out before a busy machine had applied the edit.
    allowed = 5 * (REQUESTS * weight * (100 - weight)) ** 0.5 / 100 + 5
    is_right = answers.keys() <= {"v1", "v2"} and abs(answers["v2"] - REQUESTS * weight / 100) <= allowed
    expect(is_right, f"the split is wrong: {dict(answers)}")


def demo(binary: Path, scratch: Path) -> None:
    folder = shutil.copytree(EXAMPLE, scratch / "harbor")
    command = [binary, "up", folder, "--mesh", f"demo-{os.getpid()}"]
    with running(command, scratch / "up.log") as mesh, mesh.connect() as gateway:
        print(f"\n$ lateen up examples/harbor\n{mesh.log.read_text()}")
        for method, flag in [("GET", ""), ("POST", " -X POST")]:
            print(f"$ curl{flag} localhost:{mesh.port()}\n{ask(gateway, method)[1].strip()}\n")
        print(f"Each line is an edit to route.yaml, while the mesh runs.\n\n  weights   where {REQUESTS} requests went")
        for weight in WEIGHTS:
            reweigh(folder, weight)
            time.sleep(PAUSE)
            measure(gateway, weight)
        expect(mesh.interrupt() == 0, "lateen up did not end well")
    print(f"\nThe mesh is plain Istio manifests. To run it yourself:\n\n  {os.path.relpath(binary)} up examples/harbor")


if __name__ == "__main__":
    harness.run(demo)
