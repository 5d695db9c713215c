"""Time `explore`, and measure how well its map keeps each word's nearest neighbours near."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree


def measure_map(checkout: Path, vectors: Path, words: int) -> str:
    """Run `checkout`'s `explore` on `words` rows of `vectors`. Return its time, page size and neighbour recall."""
    with tempfile.TemporaryDirectory() as directory:
        page, start_time = Path(directory) / "page.html", time.perf_counter()
        arguments = [
            checkout / "cli.py",
            "explore",
            vectors,
            "--words",
            words,
            "--out",
            page,
            "--quiet",
            "--no-browser",
        ]
        subprocess.run([sys.executable, *map(str, arguments)], check=True)
        seconds, text = time.perf_counter() - start_time, page.read_text("utf-8")
    data = json.loads(re.findall(r'type="application/json">(.*?)</script>', text)[0])
    points, neighbours = np.column_stack([data["x"], data["y"]]), np.array(data["neighbours"])
    map_neighbours = KDTree(points).query(points, neighbours.shape[1] + 1)[1][:, 1:]
    recall = (map_neighbours[:, :, None] == neighbours[:, None]).any(axis=1).mean()
    return f"{len(points):,} words: {seconds:.1f} s, {len(text) / 1e6:.1f} MB, {recall:.1%} of the neighbours kept"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path)
    parser.add_argument("--words", type=int, default=20_000)
    parser.add_argument("--against", type=Path, nargs="*", default=[], help="other checkouts to measure too")
    options = parser.parse_args()
    for checkout in (*options.against, Path(__file__).parent.parent):
        print(f"{checkout}: {measure_map(checkout, options.vectors, options.words)}", flush=True)


if __name__ == "__main__":
    main()
