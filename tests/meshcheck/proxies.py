"""The proxies: stock Envoy with Istio's bootstrap conventions, or lateen's own."""

import base64
import http.client
import importlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from envoy.extensions.transport_sockets.tls.v3.secret_pb2 import Secret
from envoy.service.discovery.v3.discovery_pb2 import DiscoveryRequest, DiscoveryResponse
from google.protobuf.struct_pb2 import Struct

from network import PROXY_GID, connect
from pki import Pki
from planes import start
from world import ROUTER, Host, Json, addresses, pod_labels

TYPE = "type.googleapis.com/envoy.extensions."


def envoy_binary() -> str | Path:
    return os.environ.get("ENVOY") or Path(next(iter(importlib.import_module("envoy").__path__)), "_bin/envoy")


def xds_node(host: Host, family: str, **metadata: str) -> Json:
    kind = "router" if host.role == "gateway" else "sidecar"
    ips = addresses(host.ip, family)
    return {
        "id": f"{kind}~{ips[0]}~{host.name}.{host.namespace}~{host.namespace}.svc.cluster.local",
        "cluster": f"{host.name}.{host.namespace}",
        "metadata": {
            "NAME": host.name,
            "NAMESPACE": host.namespace,
            "SERVICE_ACCOUNT": host.account,
            "INSTANCE_IPS": ",".join(ips),
            "LABELS": pod_labels(host),
            "CLUSTER_ID": "Kubernetes",
            "ISTIO_VERSION": "1.31.0",
            "INTERCEPTION_MODE": "REDIRECT",
        }
        | metadata,
    }


def workload(host: Host) -> dict[str, str]:
    """The agent's part: the variables from which stock Envoy takes its own labels."""
    app, version = host.labels.get("app"), host.labels.get("version")
    names = {"WORKLOAD": host.name, "NAMESPACE": host.namespace, "SERVICE": app or host.name, "APP": app}
    names |= {"REVISION": version or "latest", "VERSION": version, "CLUSTER": "Kubernetes"}
    return {f"LATEEN_{name}": value or "unknown" for name, value in names.items()}


def introduction(host: Host) -> str:
    """And its `x-envoy-peer-metadata`."""
    names, message = workload(host), Struct()
    canonical = {"name": names["LATEEN_SERVICE"], "revision": names["LATEEN_REVISION"]}
    labels = host.labels | {f"service.istio.io/canonical-{key}": value for key, value in canonical.items()}
    message.update({"WORKLOAD_NAME": host.name, "NAMESPACE": host.namespace, "CLUSTER_ID": "Kubernetes", "LABELS": labels})
    return base64.b64encode(message.SerializeToString()).decode()


def serve_secrets(pki: Pki) -> grpc.Server:
    """The agent's part: `default` and `ROOTCA` for the asking pod, and the system's roots."""

    def secret(pod: str, name: str) -> Secret:
        found = Secret(name=name)
        if name == "default":
            found.tls_certificate.certificate_chain.inline_bytes = (pki.folder / pod / "cert-chain.pem").read_bytes()
            found.tls_certificate.private_key.inline_bytes = (pki.folder / pod / "key.pem").read_bytes()
        else:
            found.validation_context.trusted_ca.inline_bytes = (pki.mesh if name == "ROOTCA" else pki.public).pem
        return found

    def stream(requests: Iterator[DiscoveryRequest], _: object) -> Iterator[DiscoveryResponse]:
        pod = ""
        for request in requests:
            pod = pod or request.node.metadata["NAME"]
            if not request.response_nonce:
                response = DiscoveryResponse(version_info="1", nonce="1", type_url=request.type_url)
                for name in request.resource_names:
                    response.resources.add().Pack(secret(pod, name))
                yield response

    method = grpc.stream_stream_rpc_method_handler(stream, DiscoveryRequest.FromString, lambda m: m.SerializeToString())
    service = grpc.method_handlers_generic_handler("envoy.service.secret.v3.SecretDiscoveryService", {"StreamSecrets": method})
    server = grpc.server(ThreadPoolExecutor(64), [service])
    server.add_insecure_port(f"unix:{pki.folder}/sds")
    server.start()
    return server


class Proxy(ABC):
    def __init__(self, host: Host, scratch: Path, command: list[object], environment: dict[str, str] | None = None) -> None:
        self.host, self.log = host, Path(scratch, f"{host.name}.log")
        self.log.write_text("")
        enter = ["ip", "netns", "exec", host.name, "setpriv", "--regid", PROXY_GID, "--keep-groups"]
        self.process = start([*enter, *command], self.log, env=os.environ | (environment or {}))

    @abstractmethod
    def ready(self) -> bool: ...

    def get(self, port: int, path: str) -> tuple[int, str]:
        client = http.client.HTTPConnection("localhost")
        with connect(self.host.name, ("127.0.0.1", port)) as client.sock:
            client.request("GET", path)
            response = client.getresponse()
            return response.status, response.read().decode()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def rejections(self) -> list[str]:
        return []


class Native(Proxy):
    def __init__(
        self, host: Host, scratch: Path, pki: Pki, binary: Path, family: str, more: dict[str, str] | None = None
    ) -> None:
        command = [binary, "proxy", "--role", host.role, "--control", "https://istiod.istio-system.svc:15012"]
        environment = {
            "POD_NAME": host.name,
            "POD_NAMESPACE": str(host.namespace),
            "INSTANCE_IP": addresses(host.ip, family)[0],
            "SERVICE_ACCOUNT": host.account,
            "SSL_CERT_FILE": str(pki.folder / "public/ca.pem"),
        }
        super().__init__(host, scratch, [*command, "--certs", pki.folder / host.name], environment | (more or {}))

    def ready(self) -> bool:
        return self.get(15021, "/healthz/ready")[0] == 200


class Envoy(Proxy):
    def __init__(self, host: Host, scratch: Path, pki: Pki, protocol: str, family: str) -> None:
        file = Path(scratch, f"{host.name}.json")
        file.write_text(json.dumps(self.bootstrap(host, pki.folder, protocol, family)))
        flags = "--concurrency 1 --disable-hot-restart -l warn --file-flush-interval-msec 100"
        flags += " --drain-time-s 1 --drain-strategy immediate"
        super().__init__(host, scratch, [envoy_binary(), "-c", file, *flags.split()], workload(host))

    @staticmethod
    def bootstrap(host: Host, certs: Path, protocol: str, family: str) -> Json:
        def cluster(name: str, address: Json) -> Json:
            options: Json = {"@type": TYPE + "upstreams.http.v3.HttpProtocolOptions"}
            options["explicit_http_config"] = {"http2_protocol_options": {}}
            endpoints = [{"lb_endpoints": [{"endpoint": {"address": address}}]}]
            return {
                "name": name,
                "load_assignment": {"cluster_name": name, "endpoints": endpoints},
                "typed_extension_protocol_options": {"envoy.extensions.upstreams.http.v3.HttpProtocolOptions": options},
            }

        def file(name: str) -> Json:
            return {"filename": str(certs / host.name / name)}

        tls = {
            "@type": TYPE + "transport_sockets.tls.v3.UpstreamTlsContext",
            "sni": "istiod.istio-system.svc",
            "common_tls_context": {
                "alpn_protocols": ["h2"],
                "tls_certificates": [{"certificate_chain": file("cert-chain.pem"), "private_key": file("key.pem")}],
                "validation_context": {"trusted_ca": file("root-cert.pem")},
            },
        }
        xds = cluster("xds-grpc", {"socket_address": {"address": ROUTER, "port_value": 15012}})
        xds["transport_socket"] = {"name": "tls", "typed_config": tls}
        ads = {"ads": {}, "initial_fetch_timeout": "0s", "resource_api_version": "V3"}
        internal = {"@type": TYPE + "bootstrap.internal_listener.v3.InternalListener"}
        node = xds_node(host, family, PEER_METADATA=introduction(host))
        return {
            "node": node | {"locality": {"region": "north", "zone": host.zone}},
            "admin": {"address": {"socket_address": {"address": "127.0.0.1", "port_value": 15000}}},
            "bootstrap_extensions": [{"name": "envoy.bootstrap.internal_listener", "typed_config": internal}],
            "layered_runtime": {"layers": [{"name": "static", "static_layer": {"re2.max_program_size.error_level": 32768}}]},
            "static_resources": {"clusters": [xds, cluster("sds-grpc", {"pipe": {"path": str(certs / "sds")}})]},
            "dynamic_resources": {
                "lds_config": ads,
                "cds_config": ads,
                "ads_config": {
                    "api_type": {"delta": "DELTA_GRPC", "sotw": "GRPC"}[protocol],
                    "set_node_on_first_message_only": True,
                    "transport_api_version": "V3",
                    "grpc_services": [{"envoy_grpc": {"cluster_name": "xds-grpc"}}],
                },
            },
        }

    def ready(self) -> bool:
        return self.get(15000, "/ready")[0] == 200

    def rejections(self) -> list[str]:
        lines = self.get(15000, "/stats?filter=update_rejected")[1].splitlines()
        return [line for line in lines if not line.endswith(": 0")]
