"""Settings: their schema, limits, validation and YAML files."""
