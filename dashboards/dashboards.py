"""The Grafana dashboards. Running this file writes them into the chart."""

from template import Dashboard, Panel, write

CLIENT, SERVER = 'reporter="source"', 'reporter="destination"'
DURATION = "istio_request_duration_milliseconds"
FAILED = 'response_code=~"5..|0"'
CALLER, SERVICE, BACKEND = ["source_workload_namespace", "source_workload"], ["destination_service"], ["destination_workload"]


def rate(metric: str, labels: str = "", by: list[str] | None = None) -> str:
    return f"sum by ({', '.join(by or [])}) (rate({metric}{{{labels}}}[$__rate_interval]))"


def requests(labels: str, by: list[str] | None = None) -> str:
    return rate("istio_requests_total", labels, by)


def share(labels: str, of_them: str, by: list[str] | None = None) -> str:
    """It is zero, and not absent, where there are none of them."""
    return f"({requests(f'{labels}, {of_them}', by)} or 0 * {requests(labels, by)}) / {requests(labels, by)}"


def quantile(percent: int, metric: str, labels: str = "", by: list[str] | None = None) -> str:
    return f"histogram_quantile({percent / 100}, {rate(f'{metric}_bucket', labels, ['le', *(by or [])])})"


def quantiles(metric: str, labels: str = "") -> dict[str, str]:
    return {f"p{percent}": quantile(percent, metric, labels) for percent in (50, 90, 99)}


def legend(by: list[str]) -> str:
    return "/".join(f"{{{{{label}}}}}" for label in by)


def headlines(calls: str, served: str) -> list[Panel]:
    return [
        Panel("Requests", "reqps", {"": requests(calls)}, "stat"),
        Panel("Errors", "percentunit", {"": share(calls, FAILED)}, "stat"),
        Panel("Latency, p99", "ms", {"": quantile(99, DURATION, calls)}, "stat"),
        Panel("Mutual TLS", "percentunit", {"": share(served, 'connection_security_policy="mutual_tls"')}, "stat"),
    ]


def signals(labels: str, by: list[str]) -> list[Panel]:
    return [
        Panel("Requests", "reqps", {legend(by): f"topk(20, {requests(labels, by)})"}),
        Panel("Errors", "percentunit", {legend(by): f"topk(20, {share(labels, FAILED, by)})"}),
        Panel("Latency, p99", "ms", {legend(by): f"topk(20, {quantile(99, DURATION, labels, by)})"}),
    ]


def responses(labels: str) -> list[Panel]:
    outcome = ["response_code", "response_flags"]
    sizes = {name: quantile(99, f"istio_{name}_bytes", labels) for name in ["request", "response"]}
    return [
        Panel("Status and flags", "reqps", {legend(outcome): requests(labels, outcome)}),
        Panel("Latency", "ms", quantiles(DURATION, labels)),
        Panel("Size, p99", "bytes", sizes),
    ]


def tcp(labels: str, by: list[str]) -> list[Panel]:
    units = {"connections_opened": "ops", "received_bytes": "Bps", "sent_bytes": "Bps"}
    queries = {name: {legend(by): rate(f"istio_tcp_{name}_total", labels, by)} for name in units}
    return [Panel(name.replace("_", " ").capitalize(), unit, queries[name]) for name, unit in units.items()]


def mesh() -> Dashboard:
    rows = {"Mesh": headlines(CLIENT, SERVER), "By service": signals(CLIENT, SERVICE), "Responses": responses(CLIENT)}
    return Dashboard("mesh", rows | {"TCP": tcp(CLIENT, SERVICE)})


def service() -> Dashboard:
    calls, served = (f'{reporter}, destination_service="$service"' for reporter in (CLIENT, SERVER))
    rows = {
        "$service": headlines(calls, served),
        "By caller, as callers see it": signals(calls, CALLER),
        "By workload, as its proxies see it": signals(served, BACKEND),
        "Responses": responses(calls),
        "TCP": tcp(calls, CALLER),
    }
    return Dashboard("service", rows, {"service": "label_values(destination_service)"})


def workload() -> Dashboard:
    inbound = f'{SERVER}, destination_workload_namespace="$namespace", destination_workload="$workload"'
    outbound = f'{CLIENT}, source_workload_namespace="$namespace", source_workload="$workload"'
    rows = {
        "$workload": headlines(inbound, inbound),
        "Inbound, by caller": signals(inbound, CALLER),
        "Its responses": responses(inbound),
        "Outbound, by service": signals(outbound, SERVICE),
        "Inbound TCP": tcp(inbound, CALLER),
        "Outbound TCP": tcp(outbound, SERVICE),
    }
    workloads = 'label_values({destination_workload_namespace="$namespace"}, destination_workload)'
    variables = {"namespace": "label_values(destination_workload_namespace)", "workload": workloads}
    return Dashboard("workload", rows, variables)


def control_plane() -> Dashboard:
    gauges = {"Proxies": "sum(pilot_xds)", "Services": "max(pilot_services)", "Findings": "max(lateen_findings)"}
    expiry = Panel("The root expires in", "s", {"": "min(citadel_server_root_cert_expiry_timestamp) - time()"}, "stat")
    rows = {
        "Control plane": [*(Panel(name, "short", {"": query}, "stat") for name, query in gauges.items()), expiry],
        "Configuration": [
            Panel("Responses", "ops", {legend(["type"]): rate("pilot_xds_pushes", by=["type"])}),
            Panel("From a change to a proxy", "s", quantiles("pilot_proxy_convergence_time")),
            Panel("Rejections", "ops", {"rejected": f"{rate('pilot_total_xds_rejects')} or vector(0)"}),
        ],
        "Recomputation": [
            Panel("Changed resources", "ops", {"changes": rate("lateen_resource_changes_total")}),
            Panel("Recomputed values", "ops", {"values": rate("lateen_compile_derivations_total")}),
            Panel("Time for a batch", "s", quantiles("lateen_compile_duration_seconds")),
        ],
        "Certificates": [
            Panel("Issued", "ops", {"issued": rate("citadel_server_success_cert_issuance_count")}),
            Panel("Callers without an identity", "ops", {"refused": rate("citadel_server_authentication_failure_count")}),
        ],
    }
    return Dashboard("control-plane", rows)


if __name__ == "__main__":
    write([mesh(), service(), workload(), control_plane()])
