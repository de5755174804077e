"""A proxy's metrics."""

import contextlib
import http.client
import re

from network import connect

LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def scrape(host: str) -> str:
    """Envoy has no agent here, so it has only its admin port."""
    for port in (15090, 15000):
        client = http.client.HTTPConnection("localhost")
        with contextlib.suppress(ConnectionError), connect(host, ("127.0.0.1", port)) as client.sock:
            client.request("GET", "/stats/prometheus")
            return client.getresponse().read().decode()
    return ""


def positive(page: str, metric: str) -> list[dict[str, str]]:
    """The labels of each of a metric's samples that is not zero."""
    samples = re.findall(rf"^(?:envoy_)?{metric}\{{(.*)\}} (\S+)$", page, re.MULTILINE)
    return [dict(LABEL.findall(labels)) for labels, value in samples if float(value) > 0]
