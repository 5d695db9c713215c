"""The `scale` command."""

from typing import Annotated, Any

import typer

from hogwild_w2v.analysis import scaling
from hogwild_w2v.cli.dashboard import display_progress, format_quantity
from hogwild_w2v.cli.options import QuietOption
from hogwild_w2v.cli.result_tables import build_table, format_number
from hogwild_w2v.cli.setting_options import ConfigOption, CorpusArgument, add_setting_options, collect_cli_settings
from hogwild_w2v.cli.terminal import create_console, print_diagnostic, print_message
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.config.yaml_file import read_settings
from hogwild_w2v.errors import HogwildError, InputError
from hogwild_w2v.storage.run_writer import create_output_directory

DEFAULT_REPEATS = 3
_HELP_PANEL = "Experiment"


@add_setting_options("scale")
def run_scale(
    files: CorpusArgument = None,
    config: ConfigOption = None,
    workers: Annotated[
        str | None,
        typer.Option(help="Such as 1,2,4. Default: powers of two up to the cores.", rich_help_panel=_HELP_PANEL),
    ] = None,
    machines: Annotated[
        str | None, typer.Option(help="Such as 1,2,4, each with --workers. Default: one.", rich_help_panel=_HELP_PANEL)
    ] = None,
    engine: Annotated[
        str | None,
        typer.Option(help="numpy, numba or both: numpy,numba. Default: all installed.", rich_help_panel=_HELP_PANEL),
    ] = None,
    repeats: Annotated[str | None, typer.Option(metavar="N", help="Default: 3.", rich_help_panel=_HELP_PANEL)] = None,
    quiet: QuietOption = False,
    **settings: Any,
) -> None:
    """Measure speed and quality at several counts of workers or machines."""
    flags = collect_cli_settings(
        settings | {"workers": workers, "machines": machines, "engine": engine, "repeats": repeats}, files
    )
    settings = (read_settings(config) if config else {}) | flags
    worker_counts = _parse_list(settings.pop("workers", None)) or scaling.get_default_worker_counts()
    machine_counts = _parse_list(settings.pop("machines", None)) or [None]
    engines, repeats_text = (
        _parse_list(settings.pop("engine", None)),
        str(settings.pop("repeats", None) or DEFAULT_REPEATS),
    )
    if not repeats_text.isdecimal() or int(repeats_text) < 1:
        raise InputError(f"Bad value {repeats_text!r} for repeats. Expected a whole number of at least 1.")
    base_config = make_config(**settings, machines=machine_counts[0])
    with create_output_directory(base_config, "scale-") as output_directory:
        experiment = scaling.ScalingExperiment(
            settings, worker_counts, engines or ["numpy", "auto"], int(repeats_text), output_directory, machine_counts
        )
        try:
            with display_progress(quiet, logger_name=scaling.__name__) as progress_callback:
                experiment.run_trials(progress_callback)
        finally:
            if experiment.runs:
                _report_results(experiment, quiet)


def _parse_list(value: Any) -> list[Any]:
    """Return the items of `value`: a YAML list, a string separated by commas or spaces, or None."""
    return value if isinstance(value, list) else str(value or "").replace(",", " ").split()


def _report_results(experiment: scaling.ScalingExperiment, quiet: bool) -> None:
    """Print the table of the finished runs, unless `quiet`, and draw their chart."""
    summary, machine = experiment.summarize_runs(), experiment.machine
    has_machines = any(row["machines"] > 1 for row in summary)
    rows = [
        [
            row["engine"],
            f"{row['machines']} x " * has_machines
            + f"{row['workers']}{'*' * row['above_cores']}"
            + f" ({row['workers_used']} used)" * (row["workers_used"] < row["workers"]),
            format_quantity(row["words_per_second"]),
            f"±{(row['fastest'] - row['slowest']) / 2 / row['words_per_second']:.0%}" if row["repeats"] > 1 else "n/a",
            f"{row['speed_up']:.2f}x",
            f"{row['efficiency']:.0%}",
            format_number(row["final_loss"], ".3f"),
            *(format_number(score, ".3f") for score in row["scores"].values()),
        ]
        for row in summary
    ]
    if not quiet:
        console = create_console()
        headers = [
            "Engine",
            "Machines x workers" if has_machines else "Workers",
            "Words/s",
            "Spread",
            "Speed-up",
            "Efficiency",
            "Loss",
            *summary[0]["scores"],
        ]
        table = build_table(f"{machine['cpu']}, {machine['cores']} usable cores", headers, rows)
        table.padding = 0
        console.print(table)
        if any(row["above_cores"] for row in summary):
            console.print("* more workers than usable cores: they share CPU time")
        planned_count = experiment.repeats * len(experiment.configs)
        print_message(f"{len(experiment.runs)} of {planned_count} runs are saved in {experiment.output_directory}")
    try:
        from hogwild_w2v.plots.charts import draw_scaling

        draw_scaling(summary, machine, experiment.output_directory / scaling.CHART_FILE)
    except HogwildError as error:
        print_diagnostic(f"Note: no chart was drawn. {error}", "yellow")
