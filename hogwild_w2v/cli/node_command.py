"""The `node` command."""

import ipaddress
import socket
import time
from typing import Annotated

import typer

from hogwild_w2v.cli.terminal import create_console
from hogwild_w2v.cluster.ray_adapter import run_ray_node
from hogwild_w2v.errors import InputError, require_extra
from hogwild_w2v.system.host import get_available_cpu_count
from hogwild_w2v.system.signals import StopRequest, handle_stop_signals


def run_node(
    ip: Annotated[str, typer.Argument(help="This machine's address, as the others reach it.")],
    join: Annotated[str | None, typer.Option(metavar="IP:PORT", help="The first node. Leave it out there.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port that the first node listens on.")] = 6379,
) -> None:
    """Make this machine a node of a Ray cluster, until it is stopped.

    All nodes, and the command that trains, need the same secret in RAY_AUTH_TOKEN or in ~/.ray/auth_token.
    """
    require_extra("cluster", "A node", "ray")
    try:  # Check the address first: Ray would time out without reporting the cause.
        family = socket.AF_INET6 if ipaddress.ip_address(ip).version == 6 else socket.AF_INET
        socket.create_server((ip, 0 if join else port), family=family).close()
    except (ValueError, OSError) as error:
        raise InputError(f"Cannot listen at {ip}: {error}.") from None
    with handle_stop_signals(StopRequest()), run_ray_node(ip, port, join, get_available_cpu_count()) as running:
        create_console().print(f"This machine is a node of the cluster at {running.address}", soft_wrap=True)
        while True:
            running.check_processes()
            time.sleep(1)
