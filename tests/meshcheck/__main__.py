"""Runs mesh scenarios with real traffic through real proxies. See README.md."""

import argparse
import fnmatch
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

import network
import world
from apps import Apps
from pki import Pki
from planes import CRDS, ControlPlane, Folder, Kubernetes, wait_for
from probe import Load, Prober
from proxies import Envoy, Native, Proxy, serve_secrets
from world import Json

HERE = Path(__file__).resolve().parent


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="meshcheck", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="scenarios to run, as in 'routing/*'")
    parser.add_argument("--control", default="lateen", help="the lateen binary, or one named istiod")
    parser.add_argument("--source", choices=["files", "kubernetes"], default="files")
    parser.add_argument("--proxy", choices=["envoy", "native", "mixed"], default="envoy")
    parser.add_argument("--xds", choices=["delta", "sotw"], default="delta")
    parser.add_argument("--scenarios", type=Path, default=HERE / "scenarios")
    parser.add_argument("--crds", type=Path, default=CRDS)
    parser.add_argument("--patience", type=float, default=15, help="seconds for a stage's checks to come true")
    parser.add_argument("--without-config", action="store_true", help="leave each scenario's config out: it should fail")
    return parser.parse_args()


def scenarios(options: argparse.Namespace) -> Iterator[tuple[str, Json]]:
    for file in sorted(options.scenarios.glob("*.yaml")):
        for name, scenario in yaml.safe_load(file.read_text()).items():
            title = f"{file.stem}/{name}"
            wanted = any(fnmatch.fnmatch(title, pattern) for pattern in options.patterns)
            if wanted and (options.proxy == "envoy" or not scenario.get("envoy_only")):
                yield title, scenario


class Lab:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.binary = Path(shutil.which(options.control) or sys.exit(f"{options.control}: not found")).absolute()
        network.build(scratch)
        self.pki = Pki(scratch / "pki")
        self.secrets = serve_secrets(self.pki)
        self.prober = Prober(Apps(self.pki), self.pki, scratch)
        self.source = Folder(scratch) if options.source == "files" else Kubernetes(scratch, self.pki, options.crds)
        self.source.set(world.objects({}, self.pki))
        self.control = ControlPlane(self.binary, self.source, self.pki, scratch)

    def proxy(self, host: world.Host, family: str) -> Proxy:
        mixed_native = self.options.proxy == "mixed" and host.name in ("web", "api-v2", "edge")
        if self.options.proxy == "native" or mixed_native:
            return Native(host, self.scratch, self.pki, self.binary, family)
        return Envoy(host, self.scratch, self.pki, self.options.xds, family)

    def run(self, scenario: Json) -> list[str]:
        """The faults of the first stage that fails. Proxies start fresh and live through all stages."""
        proxies: list[Proxy] = []
        load = None
        family = self.prober.family = scenario.get("family", "ipv4")
        if family != "ipv4" and not network.HAS_IPV6:
            return ["this kernel has no IPv6"]
        try:
            for number, stage in enumerate([scenario, *scenario.get("then", [])], 1):
                load = Load(self.prober, stage.get("meanwhile", []))
                self.enter(stage, family)
                if not proxies:
                    time.sleep(0.5)
                    proxies = [self.proxy(host, family) for host in world.HOSTS.values() if host.role]
                    for proxy in proxies:
                        wait_for(f"{proxy.host.name}'s proxy", proxy.ready, 20 + self.options.patience)
                faults = self.settle(stage["checks"])
                time.sleep(stage.get("linger", 0))
                faults += load.finish()
                faults += [f"{proxy.host.name}'s proxy ended" for proxy in proxies if proxy.process.poll() is not None]
                faults += [f"{proxy.host.name} rejected config: {line}" for proxy in proxies for line in proxy.rejections()]
                if faults:
                    return [f"stage {number}: {fault}" for fault in faults]
            return []
        except (OSError, ValueError) as error:
            return [str(error)]
        finally:
            if load:
                load.finish()
            for proxy in proxies:
                proxy.stop()

    def enter(self, stage: Json, family: str) -> None:
        running = self.control.process.poll() is None
        if stage.get("control") == "down":
            self.control.stop()
        self.source.set(world.objects({} if self.options.without_config else stage, self.pki, family), stage.get("gap", 0))
        if not running and stage.get("control") != "down":
            if self.control.process.returncode != -9:
                raise SystemExit(f"the control plane ended by itself: see {self.control.log}")
            self.control.start()

    def settle(self, checks: list[Json]) -> list[str]:
        """Every check must hold in two rounds in a row before patience runs out."""
        deadline, clean = time.monotonic() + self.options.patience, 0
        faults: list[str] = []
        while clean < 2 and (not faults or time.monotonic() < deadline):
            first = [(check, next(self.prober.faults(check), None)) for check in checks]
            faults = [f"{check['from']} -> {check['to']}: {fault}" for check, fault in first if fault]
            clean = 0 if faults else clean + 1
            time.sleep(0.2)
        return faults


def main() -> int:
    options = arguments()
    chosen = list(scenarios(options))
    for pattern in options.patterns:
        if not any(fnmatch.fnmatch(title, pattern) for title, _ in chosen):
            sys.exit(f"no scenario matches {pattern}")
    network.isolate()
    scratch = Path(tempfile.mkdtemp(prefix="meshcheck-"))
    lab, failed = Lab(options, scratch), 0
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
    print(f"{len(chosen) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
