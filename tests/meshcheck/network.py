"""One network namespace per host, all routed through this process's own, which has no way out."""

import ctypes
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from world import HOSTS, OUTSIDE_NAMES, ROUTER, SERVICES, ipv6

PROXY_GID = 1337
CLONE_NEWNET = 0x40000000
HAS_IPV6 = Path("/proc/sys/net/ipv6").exists()
libc = ctypes.CDLL(None, use_errno=True)


def isolate() -> None:
    """Run this program again in namespaces of its own: every process and link ends with it."""
    if os.environ.get("MESHCHECK_ISOLATED"):
        run("ip link set lo up")
        return
    flags = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    flags += [] if os.geteuid() == 0 else ["--map-root-user", "--map-auto"]
    command = ["unshare", *flags, sys.executable, "-B", *sys.argv]
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    os.execvpe("unshare", command, environment | {"MESHCHECK_ISOLATED": "1"})


def run(script: str) -> None:
    subprocess.run(["sh", "-ec", script], check=True)


def build(scratch: Path, captured: bool = True) -> None:
    """Without `captured`, redirecting the sidecars' traffic is left to the caller."""
    run("mkdir -p /run/netns; mount -t tmpfs none /run/netns")
    run(f"ip addr add {ROUTER}/32 dev lo; echo 1 >/proc/sys/net/ipv4/ip_forward")
    for number, host in enumerate(HOSTS.values()):
        name = host.name
        run(f"""
            ip netns add {name}; ip link add v{number} type veth peer name eth0 netns {name}
            ip link set v{number} up; ip route add {host.ip} dev v{number}
            ip -n {name} link set lo up; ip -n {name} link set eth0 up; ip -n {name} addr add {host.ip}/32 dev eth0
            ip -n {name} route add default via {ROUTER} dev eth0 onlink""")
        if captured and host.role == "sidecar":
            capture(name, "ip", "127.0.0.6", "127.0.0.0/8")
    balance_services("ip", str)
    if HAS_IPV6:
        add_ipv6(captured)
    names = "".join(f"{HOSTS[host].ip} {name}\n" for name, host in OUTSIDE_NAMES.items())
    names += f"127.0.0.1 localhost\n{ROUTER} istiod.istio-system.svc\n"
    for name, text in {"hosts": names, "resolv.conf": "nameserver 127.0.0.1\n"}.items():
        Path(scratch, name).write_text(text)
        run(f"mount --bind {scratch}/{name} /etc/{name}")


def add_ipv6(captured: bool) -> None:
    """Gives every address its twin. Only a scenario with a `family` tells the control plane of them."""
    run("echo 1 >/proc/sys/net/ipv6/conf/all/forwarding")
    for number, host in enumerate(HOSTS.values()):
        name, ip = host.name, ipv6(host.ip)
        run(f"""
            ip addr add fe80::1/64 dev v{number} nodad; ip route add {ip} dev v{number}
            ip -n {name} addr add {ip}/128 dev eth0 nodad; ip -n {name} -6 route add default via fe80::1 dev eth0""")
        if captured and host.role == "sidecar":
            run(f"ip -n {name} addr add ::6/128 dev lo")
            capture(name, "ip6", "::6", "::1")
    balance_services("ip6", ipv6)


def capture(name: str, table: str, passthrough: str, loopback: str) -> None:
    run(f"""ip netns exec {name} nft 'table {table} mesh {{
        chain out {{ type nat hook output priority -100;
            {table} saddr {passthrough} return; meta skgid {PROXY_GID} return; {table} daddr {loopback} return
            meta l4proto tcp redirect to :15001; }}
        chain in {{ type nat hook prerouting priority -100;
            tcp dport {{ 15008, 15020, 15021, 15090 }} return; meta l4proto tcp redirect to :15006; }}
    }}'""")


def balance_services(table: str, spell: Callable[[str], str]) -> None:
    """What kube-proxy does for traffic that no sidecar takes: a Service's address leads to its first pod."""
    rules = []
    for ip, selector, ports in SERVICES.values():
        first = next(host for host in HOSTS.values() if selector.items() <= host.labels.items())
        if ip != "None":
            pod = f"[{spell(first.ip)}]" if table == "ip6" else first.ip
            rules += [f"{table} daddr {spell(ip)} tcp dport {p['port']} dnat to {pod}:{p['targetPort']};" for p in ports]
    run(f"nft 'table {table} services {{ chain in {{ type nat hook prerouting priority -100; {' '.join(rules)} }}; }}'")


def socket_in(name: str, family: socket.AddressFamily = socket.AF_INET) -> socket.socket:
    """A TCP socket that belongs to the host's network namespace."""
    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{name}") as there:
        if libc.setns(there.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot enter {name}")
        try:
            return socket.socket(family)
        finally:
            libc.setns(home.fileno(), CLONE_NEWNET)


def connect(name: str, address: tuple[str, int], timeout: float = 6) -> socket.socket:
    connection = socket_in(name, socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
    connection.settimeout(timeout)
    try:
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection
