#!/usr/bin/env python3
"""Run the `hogwild-w2v` command from a checkout."""

from hogwild_w2v.__main__ import main

if __name__ == "__main__":
    main()
