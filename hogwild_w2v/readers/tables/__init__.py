"""Table input, which DuckDB reads, groups and sorts on disk. DuckDB is imported only when a table is read."""
