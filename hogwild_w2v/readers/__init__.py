"""Input parsing: files, iterables, arrays, tables and graphs, each encoded as lines of token ids."""
