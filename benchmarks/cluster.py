"""Two machines against two local workers, on a dedicated Ray cluster and over a shaped link.

    python -m benchmarks.cluster TEXT local two 10gbit 1gbit [--epochs 5]

`local` is two workers without Ray, and `two` is `--machines 2`. A rate such as `1gbit` puts two nodes in network
namespaces, each on one core, with only a link of that rate between them. That needs Linux and root.
"""

import argparse
import json
import os
import re
import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.processes import CLI, format_flags
from benchmarks.workloads import STANDARD

ADDRESSES = ("10.77.0.1", "10.77.0.2")
HEAD = f"{ADDRESSES[0]}:6379"
_MERGE_SUMMARY = re.compile(
    r"(?P<rounds>\d+) rounds .* took (?P<merging_seconds>[\d.]+) s.* sent (?P<sent_mb>[\d,.]+) MB"
)


def _run_command(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def start_shaped_nodes(rate: str) -> Iterator[tuple[str, ...]]:
    """Start two nodes on a link limited to `rate`. Yield the command prefix for the first node's namespace."""
    namespaces = [f"hogwild-{os.getpid()}-{side}" for side in "ab"]
    with ExitStack() as stack:
        for namespace in namespaces:
            _run_command("ip", "netns", "add", namespace)
            stack.callback(_run_command, "ip", "netns", "delete", namespace)
        _run_command(
            "ip", "-n", namespaces[0], "link", "add", "wire", "type", "veth", "peer", "wire", "netns", namespaces[1]
        )
        for namespace, address, core in zip(namespaces, ADDRESSES, sorted(os.sched_getaffinity(0)), strict=False):
            _run_command("ip", "-n", namespace, "address", "add", f"{address}/24", "dev", "wire")
            for link in ("lo", "wire"):
                _run_command("ip", "-n", namespace, "link", "set", link, "up")
            _run_command(
                "tc", "-n", namespace, *f"qdisc add dev wire root tbf rate {rate} burst 1mb latency 20ms".split()
            )
            join_flags = [] if namespace == namespaces[0] else ["--join", HEAD]
            command = ["ip", "netns", "exec", namespace, "taskset", "-c", core, *CLI, "node", address, *join_flags]
            node = stack.enter_context(subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE))
            stack.callback(node.terminate)
            if not (node.stdout and node.stdout.readline()):
                raise SystemExit(f"The node at {address} did not start.")
        yield "ip", "netns", "exec", namespaces[0]


def measure_setup(text: Path, setup: str, epochs: int, directory: Path) -> dict[str, object]:
    """Train on `text` for `epochs` with `setup`, writing to `directory`. Return the throughput and phase times."""
    settings: dict[str, object] = {**STANDARD, "epochs": epochs, "out": directory / "run"}
    settings |= {"workers": 2} if setup == "local" else {"workers": 1, "machines": 2}
    is_shaped, result = setup not in ("local", "two"), dict[str, object](setup=setup)
    with ExitStack() as stack:
        command_prefix = stack.enter_context(start_shaped_nodes(setup)) if is_shaped else ()
        stdout = _run_command(
            *command_prefix,
            *CLI,
            "train",
            text,
            "--overwrite",
            *format_flags(settings),
            *["--ray-address", HEAD] * is_shaped,
        )
        if is_shaped:
            result["link_mb"] = round(
                int(_run_command(*command_prefix, "cat", "/sys/class/net/wire/statistics/tx_bytes")) / 1e6
            )
    manifest, merges = json.loads((directory / "run" / "manifest.json").read_text()), _MERGE_SUMMARY.search(stdout)
    result["million_words_per_second"] = round(manifest["training"]["words_per_second"] / 1e6, 1)
    result |= {f"{phase}_seconds": round(seconds, 1) for phase, seconds in manifest["seconds"].items()}
    return result | (merges.groupdict() if merges else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("setups", nargs="+")
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(
            RAY_AUTH_TOKEN=secrets.token_hex(32), RAY_TMPDIR=directory, HOGWILD_W2V_CACHE=f"{directory}/cache"
        )
        for setup in arguments.setups:
            print(json.dumps(measure_setup(arguments.text, setup, arguments.epochs, Path(directory))), flush=True)


if __name__ == "__main__":
    main()
