"""Recommendations on a later period, daily refreshes, and the time and memory of reading a large table."""

import sys
import tempfile
from pathlib import Path
from statistics import fmean, median
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import typer

from benchmarks.processes import measure_peak_memory, time_command
from hogwild_w2v import Embeddings, holdout, train

app = typer.Typer()

_READ = """
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.progress import ignore_progress
config = make_config(corpus="events.csv", item="item", group="user", order={order!r}, cache=False)
with open_corpus(config, None, ignore_progress): pass
"""
_READ_WITH_PANDAS = """
import pandas as pd
events = pd.read_csv("events.csv", dtype=dict(user=str, item=str), usecols=["user", "item", *filter(None, [{order!r}])])
if {order!r}:
    events = events.assign(time=pd.to_datetime(events["time"])).sort_values("time", kind="stable")
events.groupby("user")["item"].agg(list).tolist()
"""


def read_retail(table: Path) -> pd.DataFrame:
    """Return the Online Retail file `table` without cancelled invoices and rows that lack a customer."""
    rows = pd.read_csv(table, dtype=str).dropna(subset="CustomerID")
    return rows[~rows["InvoiceNo"].str.startswith("C")]


@app.command("retail")
def evaluate_retail(table: Path, cutoff: str = "2011-11-01", end: str = "2012", seed: int = 1) -> None:
    """Train on the events before `cutoff`, with default settings, and test on those from then until `end`."""
    rows = read_retail(table).query("InvoiceDate < @end")
    for group, time_setting in (("InvoiceNo", "time"), ("CustomerID", "time"), ("CustomerID", "order")):
        settings: dict[str, Any] = {"item": "StockCode", "group": group, time_setting: "InvoiceDate"}
        for name, task in holdout(rows, cutoff=cutoff, seed=seed, workers=1, **settings)["tasks"].items():
            hit_rates = ", ".join(f"{method} {task[method]['hit_rate']:.3f}" for method in task["coverage"])
            print(f"{group}, --{time_setting}, {name} ({task['questions']}): {hit_rates}", flush=True)


@app.command("refresh")
def evaluate_refresh(table: Path, use_time: bool = True, seed: int = 1) -> None:
    """Train to August, add September day by day, and complete October's baskets. Compare with a full retrain."""
    rows = read_retail(table)
    dates = rows["InvoiceDate"].str[:10]
    settings: dict[str, Any] = {"item": "StockCode", "group": "InvoiceNo", "workers": 1, "seed": seed}
    settings["time"] = "InvoiceDate" if use_time else None
    september, earlier_rows = rows[dates.str.startswith("2011-09")], rows[dates < "2011-09"]
    new_items = set(september["StockCode"]) - set(earlier_rows["StockCode"])
    baskets = rows[dates.str.startswith("2011-10")].groupby("InvoiceNo")["StockCode"].unique()

    def compute_hit_rate(vectors: Embeddings, eligible_items: set[str]) -> float:
        generator = np.random.default_rng(0)
        queries = [
            (basket, generator.choice(choices))
            for basket in baskets
            if len(basket) > 1 and (choices := [item for item in basket if item in eligible_items])
            for _ in range(3)
        ]
        rankings = vectors.recommend_many(basket[basket != item] for basket, item in queries)
        return fmean(item in dict(ranking) for ranking, (_, item) in zip(rankings, queries, strict=True))

    refreshed = original = train(earlier_rows, **settings)
    for _, day in september.groupby(dates):
        refreshed = train(day, init_from=refreshed, **settings)
    for name, vectors in {"daily updates": refreshed, "retrain": train(rows[dates < "2011-10"], **settings)}.items():
        overall, new = (compute_hit_rate(vectors, items) for items in (set(rows["StockCode"]), new_items))
        print(f"{name}: all items {overall:.3f}, new items {new:.3f}", flush=True)
    old_rows = refreshed.get_normed_vectors()[list(map(refreshed.get_index, original.words))]
    print(f"Mean cosine of old items: {(old_rows * original.get_normed_vectors()).sum(axis=1).mean():.3f}")


@app.command("reading")
def measure_reading(events: int = 10_000_000, repeats: int = 3, with_pandas: bool = True) -> None:
    """A CSV file in which a user has 10 events on average, among 100,000 items, as sets and as histories."""
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}).sql(
            f"""SELECT 'u' || hash(range) % {events // 10} AS user,
            'p' || floor(pow(100000, hash(range, 1) / 2 ** 64))::INTEGER AS item,
            TIMESTAMP '2024-01-01' + to_seconds(hash(range, 2) % 30000000) AS time FROM range({events})"""
        ).write_csv(str(directory / "events.csv"))
        programs = {"hogwild-w2v": _READ} | ({"pandas": _READ_WITH_PANDAS} if with_pandas else {})
        for order in (None, "time"):
            for name, program in programs.items():
                command: list[object] = [sys.executable, "-c", program.format(order=order)]
                elapsed_seconds = median(time_command(command, directory) for _ in range(repeats))
                print(
                    f"{name}, order {order}: {elapsed_seconds:.1f} s, MB {measure_peak_memory(command, directory)}",
                    flush=True,
                )


if __name__ == "__main__":
    app()
