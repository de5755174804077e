"""A proxyless gRPC application: `serve ADDRESS`, or `call TARGET METHOD`. The server answers with its caller's identity."""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc


def who(_: bytes, context: Any) -> bytes:
    return b",".join(context.peer_identities() or [b"nobody"])


def serve(address: str) -> None:
    methods = dict.fromkeys(["Read", "Erase"], grpc.unary_unary_rpc_method_handler(who))
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("shop.Ledger", methods)], xds=True)
    server.add_secure_port(address, grpc.xds_server_credentials(grpc.insecure_server_credentials()))
    server.start()
    server.wait_for_termination()


def call(target: str, method: str) -> None:
    # The fallback trusts none of the mesh's roots, so only TLS that xDS configured can succeed.
    credentials = grpc.xds_channel_credentials(grpc.ssl_channel_credentials())
    channel = grpc.secure_channel(target, credentials) if target.startswith("xds:") else grpc.insecure_channel(target)
    try:
        print(channel.unary_unary(f"/shop.Ledger/{method}")(b"", timeout=10).decode())
    except grpc.RpcError as error:
        print(error.code().name)
        print(error.details(), file=sys.stderr)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(sys.argv[2])
    else:
        call(sys.argv[2], sys.argv[3])
