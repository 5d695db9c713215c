"""The Ray back end: each machine runs `hogwild` on its corpus partition, and deltas are merged in rounds."""
