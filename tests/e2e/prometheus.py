"""A real Prometheus, from the package that `cargo xtask setup` unpacks."""

import http.client
import json
import os
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from harness import expect
from planes import start, wait_for

TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or Path(__file__).resolve().parents[2] / "target")
BINARY = Path(os.environ.get("PROMETHEUS") or TARGET / "tools/prometheus/usr/bin/prometheus")
PORT = 9090

Labels = dict[str, str]


class Prometheus:
    """Scrapes each job's URL, without the scheme, every second."""

    def __init__(self, scratch: Path, jobs: dict[str, str]) -> None:
        expect(BINARY.exists(), f"{BINARY} is missing: run `cargo xtask setup`")
        places = {job: url.split("/", 1) for job, url in jobs.items()}
        scrapes = [
            {"job_name": job, "metrics_path": f"/{path}", "static_configs": [{"targets": [address]}]}
            for job, (address, path) in places.items()
        ]
        config = scratch / "prometheus.yaml"
        config.write_text(yaml.safe_dump({"global": {"scrape_interval": "1s"}, "scrape_configs": scrapes}))
        flags = [f"--config.file={config}", f"--storage.tsdb.path={scratch}/series", f"--web.listen-address=127.0.0.1:{PORT}"]
        self.process = start([BINARY, *flags], scratch / "prometheus.log")
        self.jobs = len(jobs)

    def wait_until_scraping(self) -> None:
        wait_for("Prometheus's first scrapes", lambda: self.total("up") == self.jobs, 40)

    def ask(self, endpoint: str, **parameters: object) -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", PORT, timeout=30)) as client:
            client.request("GET", f"/api/v1/{endpoint}?{urlencode(parameters)}")
            response = client.getresponse()
            text = response.read().decode()
        if response.status == 503:
            raise ConnectionError("Prometheus is starting")
        expect(response.status == 200, f"Prometheus refuses {parameters}: {text}")
        return json.loads(text)["data"]

    def now(self, query: str) -> list[tuple[Labels, float]]:
        return [(series["metric"], float(series["value"][1])) for series in self.ask("query", query=query)["result"]]

    def total(self, query: str) -> float:
        return sum(value for _, value in self.now(query))

    def between(self, query: str, start: float, end: float) -> list[float]:
        """The values of all of the query's series, a second apart."""
        found = self.ask("query_range", query=query, start=start, end=end, step=1)["result"]
        return [float(value) for series in found for _, value in series["values"]]
