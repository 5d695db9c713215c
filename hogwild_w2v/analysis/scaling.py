"""Scaling experiments: the speed and quality of one training job at several worker and machine counts."""

import csv
import io
import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median
from typing import Any

from hogwild_w2v.api import load_evaluation_sets
from hogwild_w2v.config.applicability import validate_applicability
from hogwild_w2v.config.schema import Config, make_config
from hogwild_w2v.corpus.corpus_store import Corpus
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ProgressCallback
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.readers.path_reader import PathReader
from hogwild_w2v.storage import file_names, run_writer
from hogwild_w2v.system.filesystem import encode_json, write_bytes
from hogwild_w2v.system.host import describe_machine, describe_versions, get_available_cpu_count
from hogwild_w2v.system.signals import StopRequest, handle_stop_signals
from hogwild_w2v.training.backend import validate_distributed_run
from hogwild_w2v.training.initializers import build_config_and_initializer
from hogwild_w2v.training.resolution import resolve_static_settings
from hogwild_w2v.training.session import TrainingSession
from hogwild_w2v.vectors import Embeddings
from hogwild_w2v.vectors.evaluation import get_primary_metric
from hogwild_w2v.vectors.evaluation_sets import NAMED_EVALUATION_SETS, EvaluationSet

log = logging.getLogger(__name__)

JSON_FILE, CSV_FILE, CHART_FILE, RUNS_DIRECTORY = "scaling.json", "scaling.csv", "scaling.png", "runs"


def get_default_worker_counts() -> list[int]:
    """Return the powers of two up to the number of available CPUs."""
    return [1 << power for power in range(get_available_cpu_count().bit_length())]


@dataclass
class ScalingExperiment:
    """Trains every combination of `engines`, `machine_counts` and `worker_counts`, `repeats` times each.

    `settings` are the user's, for all trials. Each finished trial is appended to `runs` and saved in
    `output_directory` at once, so that an interruption loses only the current one.
    """

    settings: dict[str, Any]
    worker_counts: Sequence[int]
    engines: Sequence[str]
    repeats: int
    output_directory: Path
    machine_counts: Sequence[int | None] = (None,)
    runs: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.config, self.initializer = build_config_and_initializer(
            self.settings | {"machines": self.machine_counts[0]}
        )
        configs = [
            resolve_static_settings(make_config(self.config, engine=engine, workers=workers, machines=machines))
            for engine in self.engines
            for workers in self.worker_counts
            for machines in self.machine_counts
        ]
        self.configs = sorted(set(configs), key=_get_trial_key)
        validate_applicability(self.configs[-1], self.settings)  # NumPy sorts last, and accepts every setting.
        for config in self.configs:
            validate_distributed_run(config, PathReader(), self.initializer)
        self.machine = describe_machine()

    def run_trials(self, progress_callback: ProgressCallback) -> None:
        """Warm up each engine, then run and save all trials. Each reports to `progress_callback`."""
        with handle_stop_signals(StopRequest()), run_writer.lock_run_directory(self.output_directory):
            if (self.output_directory / JSON_FILE).exists() and not self.config.overwrite:
                raise InputError(
                    f"{self.output_directory} already holds an experiment. Choose another --out, or --overwrite."
                )
            evaluation_sets = self._load_evaluation_sets(progress_callback)
            has_local_trials = not all(config.is_distributed for config in self.configs)
            with open_corpus(self.config, None, progress_callback) if has_local_trials else nullcontext() as corpus:
                for config in {config.engine: config for config in self.configs}.values():
                    log.info(f"Warming up {config.engine}")
                    self._run_trial(make_config(config, epochs=1), corpus, progress_callback)
                # Interleaved, so that a temporary slowdown of the machine affects every config equally.
                for repeat in range(1, self.repeats + 1):
                    for config in self.configs:
                        log.info(f"Repeat {repeat} of {self.repeats}: {_format_trial_label(config).replace('-', ' ')}")
                        seeded_config = make_config(config, seed=config.seed + repeat - 1)
                        vectors = self._run_trial(seeded_config, corpus, progress_callback)
                        scores = {
                            test_set.name: get_primary_metric(vectors.evaluate(test_set))
                            for test_set in evaluation_sets
                        }
                        self._record_trial(config, repeat, vectors, scores)
                        del vectors  # Otherwise two models would be in memory at once.

    def _load_evaluation_sets(self, progress_callback: ProgressCallback) -> list[EvaluationSet]:
        if self.config.corpus == ("text8",) and not self.config.evaluate:
            return load_evaluation_sets(
                make_config(self.config, evaluate=list(NAMED_EVALUATION_SETS)), progress_callback
            )
        if not (evaluation_sets := load_evaluation_sets(self.config, progress_callback)):
            log.warning("Only the loss will show quality. For scores, add --evaluate google, or a file of your own.")
        return evaluation_sets

    def _run_trial(
        self, config: Config, local_corpus: Corpus | None, progress_callback: ProgressCallback
    ) -> Embeddings:
        with TrainingSession(
            config=config, initializer=self.initializer, progress_callback=progress_callback
        ) as session:
            if local_corpus and not config.is_distributed:
                session.attach_corpus(nullcontext(local_corpus))
            else:
                session.read_corpus()
            return session.train()

    def _record_trial(self, config: Config, repeat: int, vectors: Embeddings, scores: dict[str, Any]) -> None:
        assert vectors.run_metadata
        training_metadata = vectors.manifest["training"]
        runs_directory = self.output_directory / RUNS_DIRECTORY
        runs_directory.mkdir(exist_ok=True)
        if not self.runs:  # Remove the files of an experiment that this one overwrites.
            for stale_path in (*runs_directory.glob("*-workers-*-repeat-*.yaml"), self.output_directory / CHART_FILE):
                stale_path.unlink(missing_ok=True)
        name = f"{_format_trial_label(config)}-repeat-{repeat}.yaml"
        write_bytes(runs_directory / name, vectors.run_metadata.attachments[file_names.CONFIG])
        self.runs.append(
            {
                "engine": config.engine,
                "machines": config.machines or 1,
                "workers": config.workers,
                "workers_used": training_metadata["workers"],
                "repeat": repeat,
                "words_per_second": training_metadata["words_per_second"],
                "final_loss": training_metadata["final_loss"],
                "scores": scores,
                "config": f"{RUNS_DIRECTORY}/{name}",
            }
        )
        self._write_results()

    def summarize_runs(self) -> list[dict[str, Any]]:
        """Return a row for each config that has run. Speed-up is relative to the engine's smallest config."""
        rows: list[dict[str, Any]] = []
        for config in self.configs:
            runs = [
                run for run in self.runs if (run["engine"], run["machines"], run["workers"]) == _get_trial_key(config)
            ]
            if not runs:
                continue
            speeds = [run["words_per_second"] for run in runs]
            row = {key: runs[0][key] for key in ("engine", "machines", "workers", "workers_used")} | {
                "above_cores": not (config.is_distributed and config.ray_address)
                and _count_total_workers(runs[0]) > self.machine["cores"],
                "repeats": len(runs),
                "words_per_second": median(speeds),
                "slowest": min(speeds),
                "fastest": max(speeds),
            }
            baseline = next((other for other in rows if other["engine"] == config.engine), row)
            row["speed_up"] = row["words_per_second"] / baseline["words_per_second"]
            row["efficiency"] = row["speed_up"] * _count_total_workers(baseline) / _count_total_workers(row)
            row["final_loss"] = _compute_mean([run["final_loss"] for run in runs])
            row["scores"] = {name: _compute_mean([run["scores"][name] for run in runs]) for name in runs[0]["scores"]}
            rows.append(row)
        return rows

    def _write_results(self) -> None:
        summary = self.summarize_runs()
        content = {
            "finished": len(self.runs) == self.repeats * len(self.configs),
            "machine": self.machine,
            "versions": describe_versions(any(config.engine == "numba" for config in self.configs)),
            "summary": summary,
            "runs": self.runs,
        }
        write_bytes(self.output_directory / JSON_FILE, encode_json(content, indent=2) + b"\n")
        # The prefix stops a spreadsheet from evaluating a file name such as `=cmd` as a formula.
        rows = [
            {key: value for key, value in row.items() if key != "scores"}
            | {f"score_{name}": value for name, value in row["scores"].items()}
            | self.machine
            for row in summary
        ]
        writer = csv.DictWriter(text := io.StringIO(), rows[0])
        writer.writeheader()
        writer.writerows(rows)
        write_bytes(self.output_directory / CSV_FILE, text.getvalue().encode("utf-8", "backslashreplace"))


def _count_total_workers(row: dict[str, Any]) -> int:
    return row["machines"] * row["workers"]


def _get_trial_key(config: Config) -> tuple[str, int, int | None]:
    return config.engine, config.machines or 1, config.workers


def _format_trial_label(config: Config) -> str:
    return config.engine + f"-machines-{config.machines}" * config.is_distributed + f"-workers-{config.workers}"


def _compute_mean(values: list[float | None]) -> float | None:
    present_values = [value for value in values if value is not None]
    return mean(present_values) if present_values else None
