"""Timings and long checks. Run each from the checkout as `python -m benchmarks.NAME --help`."""
