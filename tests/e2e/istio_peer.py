"""A caller that describes itself as Istio's own proxies do, which stock Envoy cannot stand in for."""

import socket
import ssl
import struct
from pathlib import Path

import h2.config
import h2.connection
import h2.events
from google.protobuf import any_pb2, json_format, struct_pb2

import network
from harness import expect
from world import Json

MARK = 0x3D230467
HBONE_PORT = 15008


def secure(host: str, address: tuple[str, int], certificates: Path, protocols: list[str]) -> ssl.SSLSocket:
    context = ssl.create_default_context(cafile=certificates / "root-cert.pem")
    context.check_hostname = False
    context.load_cert_chain(certificates / "cert-chain.pem", certificates / "key.pem")
    context.set_alpn_protocols(protocols)
    return context.wrap_socket(network.connect(host, address))


def exchange(host: str, address: tuple[str, int], certificates: Path, metadata: Json) -> tuple[Json, bytes]:
    """Gives the server's metadata and its application's first line. Like Envoy, it writes only once it has read."""
    with secure(host, address, certificates, ["istio-peer-exchange", "istio"]) as connection, connection.makefile("rb") as reader:
        mark, length = struct.unpack(">II", reader.read(8))
        expect(mark == MARK, f"the connection starts with {mark:#x}")
        theirs, ours, packed = struct_pb2.Struct(), struct_pb2.Struct(), any_pb2.Any()
        any_pb2.Any.FromString(reader.read(length)).Unpack(theirs)
        ours.update({"x-envoy-peer-metadata": metadata, "x-envoy-peer-metadata-id": host})
        packed.Pack(ours)
        connection.sendall(struct.pack(">II", MARK, packed.ByteSize()) + packed.SerializeToString())
        return json_format.MessageToDict(theirs)["x-envoy-peer-metadata"], reader.readline()


def tunnel(host: str, address: tuple[str, int], certificates: Path, baggage: str) -> dict[str, str]:
    """Gives the members of the server's baggage, once its application has spoken through HBONE."""
    peer = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8", validate_outbound_headers=False))
    peer.initiate_connection()
    peer.send_headers(1, [(":method", "CONNECT"), (":authority", "{}:{}".format(*address)), ("baggage", baggage)])
    answer = ""
    connection: socket.socket = secure(host, (address[0], HBONE_PORT), certificates, ["h2"])
    with connection:
        connection.sendall(peer.data_to_send())
        while data := connection.recv(65536):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.ResponseReceived):
                    answer = {str(name): str(value) for name, value in event.headers}["baggage"]
                elif isinstance(event, h2.events.DataReceived):
                    return dict(member.split("=") for member in answer.split(","))
    raise ConnectionError("the tunnel closed before the application spoke")
