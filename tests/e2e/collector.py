"""A collector of spans and logs. It reads OTLP, by gRPC and HTTP, with OpenTelemetry's own types, and Zipkin's JSON."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import grpc
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2, logs_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.proto.trace.v1 import trace_pb2

from apps import spawn

GRPC_PORT, HTTP_PORT = 4317, 4318


@dataclass
class Span:
    by: str  # grpc, http or zipkin
    service: str
    name: str
    kind: str
    trace: str
    id: str
    parent: str
    seconds: float
    tags: dict[str, str]


@dataclass
class Entry:
    resource: dict[str, str]
    body: str
    attributes: dict[str, str]
    trace: str


def texts(attributes: Iterable[Any]) -> dict[str, str]:
    return {attribute.key: attribute.value.string_value for attribute in attributes}


class Collector:
    def __init__(self, address: str) -> None:
        self.spans: list[Span] = []
        self.entries: list[Entry] = []
        collector = self

        class Traces:
            def Export(self, request: Any, _: object) -> object:
                collector.take_spans(request, "grpc")
                return trace_service_pb2.ExportTraceServiceResponse()

        class Logs:
            def Export(self, request: Any, _: object) -> object:
                collector.take_entries(request)
                return logs_service_pb2.ExportLogsServiceResponse()

        class Http(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["content-length"]))
                self.send_response(collector.take_posted(self.path, self.headers["content-type"], body))
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, *_: object) -> None:
                pass

        self.server = grpc.server(ThreadPoolExecutor(4))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Traces(), self.server)
        logs_service_pb2_grpc.add_LogsServiceServicer_to_server(Logs(), self.server)
        self.server.add_insecure_port(f"{address}:{GRPC_PORT}")
        self.server.start()
        spawn(ThreadingHTTPServer((address, HTTP_PORT), Http).serve_forever)

    def take_posted(self, path: str, kind: str, body: bytes) -> int:
        if (path, kind) == ("/v1/traces", "application/x-protobuf"):
            self.take_spans(trace_service_pb2.ExportTraceServiceRequest.FromString(body), "http")
            return 200
        if (path, kind) != ("/api/v2/spans", "application/json"):
            return 404
        for span in json.loads(body):
            names = span["localEndpoint"]["serviceName"], span["name"], span["kind"]
            ids = span["traceId"], span["id"], span.get("parentId", "")
            self.spans.append(Span("zipkin", *names, *ids, span["duration"] / 1e6, span["tags"]))
        return 202

    def take_spans(self, request: Any, by: str) -> None:
        for group in request.resource_spans:
            service = texts(group.resource.attributes)["service.name"]
            for span in (span for scope in group.scope_spans for span in scope.spans):
                kind = trace_pb2.Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_")
                ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                seconds = (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9
                self.spans.append(Span(by, service, span.name, kind, *ids, seconds, texts(span.attributes)))

    def take_entries(self, request: Any) -> None:
        for group in request.resource_logs:
            resource = texts(group.resource.attributes)
            for entry in (entry for scope in group.scope_logs for entry in scope.log_records):
                self.entries.append(Entry(resource, entry.body.string_value, texts(entry.attributes), entry.trace_id.hex()))
