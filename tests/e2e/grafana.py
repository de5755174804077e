"""Asks Prometheus what Grafana would to draw a dashboard."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path

from harness import Failure, expect
from prometheus import Prometheus
from world import Json

BUILT_IN = {"__rate_interval": "15s", "__interval": "15s", "__range": "1m"}
VARIABLE = re.compile(r"\$\{(\w+)(?::\w+)?\}|\$([A-Za-z_]\w*)")


class Dashboard:
    """`chosen` has what a user would pick for its variables, with `|` between several. The others keep their defaults."""

    def __init__(self, file: Path, prometheus: Prometheus, **chosen: str) -> None:
        self.json: Json = json.loads(file.read_text())
        self.name, self.prometheus, self.values = file.name, prometheus, dict(BUILT_IN)
        for variable in self.json.get("templating", {}).get("list", []):
            if variable["type"] != "datasource":
                self.values[variable["name"]] = self.choose(variable, chosen.get(variable["name"]))

    def filled(self, query: str) -> str:
        return VARIABLE.sub(lambda found: self.values[found[1] or found[2]], query)

    def options(self, variable: Json) -> list[str]:
        query = variable["query"]
        query = self.filled(query if isinstance(query, str) else query["query"])
        if variable["type"] != "query":
            return [option.strip() for option in query.split(",")]
        if call := re.fullmatch(r"label_values\((?:(.*),)?\s*(\w+)\s*\)", query, re.DOTALL):
            series = self.prometheus.now(call[1] or f'{{{call[2]}!=""}}')
            lines = [labels[call[2]] for labels, _ in series if call[2] in labels]
        elif call := re.fullmatch(r"query_result\((.*)\)", query, re.DOTALL):
            series = self.prometheus.now(call[1])
            lines = [",".join(f'{name}="{value}"' for name, value in labels.items()) for labels, _ in series]
        else:
            raise Failure(f"{self.name}: cannot evaluate the variable {query}")
        pattern = variable.get("regex", "").strip("/") or "(.*)"
        return sorted({found[1] for line in lines if (found := re.search(pattern, line))})

    def choose(self, variable: Json, wanted: str | None) -> str:
        options, default = self.options(variable), variable.get("current", {}).get("value")
        expect(options, f"{self.name}: ${variable['name']} has no options")
        if wanted:
            expect(set(wanted.split("|")) <= set(options), f"{self.name}: ${variable['name']} offers {options}, and not {wanted}")
            return wanted
        if default not in options and variable.get("includeAll"):
            return variable.get("allValue") or "({})".format("|".join(re.escape(it).replace("\\", "\\\\") for it in options))
        return str(default) if default in options else options[0]

    def queries(self, about: str = "") -> list[tuple[str, str]]:
        """Those that match the pattern, each with its panel's title."""

        def within(panel: Json) -> Iterator[tuple[str, str]]:
            yield from ((panel.get("title", ""), it["expr"]) for it in panel.get("targets", []) if it.get("expr"))
            for inner in panel.get("panels", []):
                yield from within(inner)

        return [(title, self.filled(query)) for title, query in within(self.json) if re.search(about, query)]

    def blanks(self, start: float, end: float, about: str = "") -> list[str]:
        """The queries that would draw nothing for this span of time."""
        return [
            f"{self.name}, {title}: {query}"
            for title, query in self.queries(about)
            if not any(map(math.isfinite, self.prometheus.between(query, start, end)))
        ]
