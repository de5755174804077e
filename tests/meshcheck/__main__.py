"""Runs mesh scenarios with real traffic through real proxies. See README.md."""

import argparse
import fnmatch
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

import ambient
import network
from lab import Lab
from planes import CRDS
from predict import Predictor
from world import Json

HERE = Path(__file__).resolve().parent


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="meshcheck", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="scenarios to run, as in 'routing/*'")
    parser.add_argument("--control", default="lateen", help="the lateen binary, or one named istiod")
    parser.add_argument("--source", choices=["files", "kubernetes"], default="files")
    parser.add_argument("--proxy", choices=["envoy", "native", "mixed", "ambient"], default="envoy")
    parser.add_argument("--xds", choices=["delta", "sotw"], default="delta")
    parser.add_argument("--scenarios", type=Path, default=HERE / "scenarios")
    parser.add_argument("--crds", type=Path, default=CRDS)
    parser.add_argument("--patience", type=float, default=15, help="seconds for a stage's checks to come true")
    parser.add_argument("--without-config", action="store_true", help="leave each scenario's config out: it should fail")
    parser.add_argument("--explain", action="store_true", help="`lateen explain` must predict what the proxies do")
    return parser.parse_args()


def scenarios(options: argparse.Namespace) -> Iterator[tuple[str, Json]]:
    for file in sorted(options.scenarios.glob("*.yaml")):
        for name, scenario in yaml.safe_load(file.read_text()).items():
            title = f"{file.stem}/{name}"
            wanted = any(fnmatch.fnmatch(title, pattern) for pattern in options.patterns)
            fits = "needs_sidecars" not in scenario if options.proxy == "ambient" else file.stem != "ambient"
            if wanted and fits and (options.proxy == "envoy" or not scenario.get("envoy_only")):
                yield title, scenario


def main() -> int:
    options = arguments()
    chosen = list(scenarios(options))
    for pattern in options.patterns:
        if not any(fnmatch.fnmatch(title, pattern) for title, _ in chosen):
            sys.exit(f"no scenario matches {pattern}")
    network.isolate()
    if options.proxy == "ambient":
        ambient.adopt()
    scratch = Path(tempfile.mkdtemp(prefix="meshcheck-"))
    lab, failed = Lab(options, scratch), 0
    lab.predictor = Predictor(lab.binary, scratch) if options.explain else None
    for title, scenario in chosen:
        faults = lab.run(scenario)
        print("FAIL" if faults else "ok  ", title, *(f"\n       {fault}" for fault in faults), flush=True)
        if faults:
            failed += 1
            kept = scratch / "failed" / title
            kept.mkdir(parents=True)
            for log in scratch.glob("*.log"):
                shutil.copy(log, kept)
    if failed:
        print(f"logs: {scratch}/failed")
    else:
        lab.control.stop()
        shutil.rmtree(scratch, ignore_errors=True)
    if lab.predictor:
        print("checks:", ", ".join(f"{count} {fate}" for fate, count in lab.predictor.tally.items()))
    print(f"{len(chosen) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
