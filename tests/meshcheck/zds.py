"""The node agent's part in ZDS: each proxy that connects is handed the same pods.

As a program: zds.py SOCKET NAMESPACE NAME, for one pod whose account and network namespace have its name.
"""

import os
import socket
import sys
from pathlib import Path

Pod = tuple[str, str, str]  # its name, which is its network namespace's too; its namespace; its account


def field(number: int, value: bytes | str) -> bytes:
    """A short field of a protobuf message."""
    data = value.encode() if isinstance(value, str) else value
    return bytes([number << 3 | 2, len(data)]) + data


def listen(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    path.unlink(missing_ok=True)
    listener.bind(str(path))
    listener.listen()
    return listener


def hand_over(listener: socket.socket, pods: list[Pod]) -> None:
    connections = []
    while True:
        connection, _ = listener.accept()
        connections.append(connection)
        try:
            connection.recv(1024)
            for pod in pods:
                names = b"".join(field(number, name) for number, name in enumerate(pod, 1))
                namespace = os.open(f"/run/netns/{pod[0]}", os.O_RDONLY)
                socket.send_fds(connection, [field(1, field(1, pod[0]) + field(2, names))], [namespace])
                os.close(namespace)
                connection.recv(1024)
            connection.send(field(3, b""))
        except OSError:
            connection.close()


if __name__ == "__main__":
    hand_over(listen(Path(sys.argv[1])), [(sys.argv[3], sys.argv[2], sys.argv[3])])
