"""The network, the applications and the control plane, and running a scenario on them."""

import argparse
import shutil
import sys
import time
from pathlib import Path

import ambient
import network
import world
from apps import Apps
from pki import Pki
from planes import ControlPlane, Folder, Kubernetes, wait_for
from predict import Predictor
from probe import Load, Observation, Prober
from proxies import Envoy, Native, Proxy, serve_secrets
from world import Json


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
        self.is_ambient = options.proxy == "ambient"
        if self.is_ambient:
            self.prober.names_peers = False
            ambient.capture()
            ambient.serve_agents(scratch)
        self.control = ControlPlane(self.binary, self.source, self.pki, scratch, ambient.CONTROL_FLAGS * self.is_ambient)
        self.predictor: Predictor | None = None
        self.observations: list[Observation] = []  # of the last round of checks

    def proxy(self, host: world.Host, family: str) -> Proxy:
        mixed_native = self.options.proxy == "mixed" and host.name in ("web", "api-v2", "edge")
        if host.role == "node":
            return ambient.node_proxy(host, self.scratch, self.pki, self.binary)
        if self.options.proxy == "native" or mixed_native or self.is_ambient:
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
                    proxies = [self.proxy(host, family) for host in world.HOSTS.values() if host.role not in (None, "ambient")]
                    for proxy in proxies:
                        wait_for(f"{proxy.host.name}'s proxy", proxy.ready, 20 + self.options.patience)
                faults = self.settle(stage["checks"])
                time.sleep(stage.get("linger", 0))
                faults += load.finish()
                if self.predictor and not faults and stage.get("control") != "down":
                    faults += self.predictor.faults(list(self.source.held.values()), self.observations)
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
        items = world.objects({} if self.options.without_config else stage, self.pki, family)
        self.source.set(ambient.objects(items) if self.is_ambient else items, stage.get("gap", 0))
        if not running and stage.get("control") != "down":
            if self.control.process.returncode != -9:
                raise SystemExit(f"the control plane ended by itself: see {self.control.log}")
            self.control.start()

    def settle(self, checks: list[Json]) -> list[str]:
        """Every check must hold in two rounds in a row before patience runs out."""
        deadline, clean = time.monotonic() + self.options.patience, 0
        faults: list[str] = []
        while clean < 2 and (not faults or time.monotonic() < deadline):
            self.observations = []
            first = [(check, next(self.prober.faults(check, self.observations), None)) for check in checks]
            faults = [f"{check['from']} -> {check['to']}: {fault}" for check, fault in first if fault]
            clean = 0 if faults else clean + 1
            time.sleep(0.2)
        return faults
