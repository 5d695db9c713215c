"""Operating system access: files, the cache directory, downloads, processes, signals, cores and memory."""
