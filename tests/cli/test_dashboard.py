import io

import pytest
from rich.console import Console
from rich.live import Live

from hogwild_w2v import Progress
from hogwild_w2v.cli.dashboard import Dashboard


@pytest.mark.parametrize("workers", [2, 8, 64])
def test_dashboard_fits_a_small_terminal(workers):
    console = Console(file=io.StringIO(), width=80, height=24)
    dashboard = Dashboard(Live(console=console))
    dashboard(Progress("reading", 1, 2))
    for step in range(1, 50):
        dashboard(Progress("training", step, 99, 3, 5, 9.1e8, 0.0123, 4 / step, (step * 10**6,) * workers))
    console.print(dashboard.render_panel())
    screen = console.file.getvalue()
    assert len(screen.splitlines()) <= 22 and "…" not in screen
    assert all(part in screen for part in ("epoch 3/5", "left", "910M words/s", "0.01230", "loss", f" {workers} "))
