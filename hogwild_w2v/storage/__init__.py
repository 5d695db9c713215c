"""The stored form of a run: its files, its manifest, and reading and writing them."""
