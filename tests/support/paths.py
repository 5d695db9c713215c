"""Paths in the repository."""

from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
CLI = REPOSITORY / "cli.py"
CONFIGS = REPOSITORY / "configs"
STORED = REPOSITORY / "tests" / "stored"
