"""Reading and writing settings as YAML."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from hogwild_w2v.config.schema import STANDARD_INPUT, Config, get_setting_fields, select_settings
from hogwild_w2v.errors import InputError
from hogwild_w2v.system.filesystem import translate_read_errors


class _StringLoader(yaml.BaseLoader):
    """Loads scalars as strings, which `make_config` converts: YAML's own typing would turn the word `no` into False."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Return the mapping of `node`, with unquoted nulls as None. A duplicate key raises YAMLError."""
        mapping = super().construct_mapping(node, deep)
        seen_keys = set()
        for key, value in node.value:
            if key.value in seen_keys:
                raise yaml.YAMLError(f"the key {key.value!r} is repeated on line {key.start_mark.line + 1}")
            seen_keys.add(key.value)
            if isinstance(value, yaml.ScalarNode) and not value.style and value.value in ("", "~", "null"):
                mapping[key.value] = None
        return mapping


def read_yaml_mapping(path: Path) -> dict[str, Any]:
    """Return the top-level mapping of the YAML file at `path`. See `parse_yaml_mapping`."""
    with translate_read_errors(path):
        return parse_yaml_mapping(path.read_bytes(), path)


def parse_yaml_mapping(content: bytes, path: Path) -> dict[str, Any]:
    """Parse a YAML document.

    Args:
        content: The encoded document.
        path: The file's path, for error messages.

    Returns:
        The top-level mapping, with scalars as strings or None. It is empty for an empty document.

    Raises:
        InputError: The document is invalid or is not a mapping.
    """
    try:
        mapping = yaml.load(content, _StringLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if not isinstance(mapping, dict | None):
        raise InputError(f"{path} should hold `key: value` lines.")
    return mapping or {}


def read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read the settings in a YAML file, without validating them.

    Args:
        path: The file.

    Returns:
        The values by setting name. An input path that exists relative to the file is made absolute. Any other stays
        relative to the working directory.
    """
    path = Path(path).expanduser()

    def resolve_relative_path(_setting_name: str, input_path: str) -> str:
        candidate = path.parent / input_path
        return str(candidate.absolute()) if candidate.exists() else input_path

    return _map_input_paths(read_yaml_mapping(path), resolve_relative_path)


def dump_reproducible_yaml(config: Config) -> bytes:
    """Return the saved settings of `config` as UTF-8 YAML that repeats the run from any working directory."""
    settings = _map_input_paths(select_settings(config, lambda setting: setting.saved), _make_absolute)
    # Ray's responses are pickles, so a run directory must not determine the host that `resume` connects to.
    settings["ray_address"] = config.ray_address and "auto"
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=1000).encode()


def _make_absolute(setting_name: str, input_path: str) -> str:
    path = Path(input_path).expanduser()
    if path.is_file() or path.is_dir():
        return str(path.resolve())
    is_pipe = path.exists()
    return STANDARD_INPUT if is_pipe and setting_name == "corpus" else input_path


def _map_input_paths(settings: dict[str, Any], transform: Callable[[str, str], str]) -> dict[str, Any]:
    """Return `settings` with each input path replaced by `transform(setting_name, path)`."""
    fields = get_setting_fields()

    def map_value(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [map_value(name, item) for item in value]
        is_path = value and isinstance(value, str) and value not in fields[name].properties.reserved_names
        return transform(name, value) if is_path else value

    path_names = [name for name in settings if name in fields and fields[name].properties.is_input_path]
    return settings | {name: map_value(name, settings[name]) for name in path_names}
