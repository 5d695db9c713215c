"""Conversion of what earlier format versions stored to the current structure."""

from typing import Any

from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.snapshot import Snapshot

_PROSE_RULES = {1: "prose-0.1", 2: "prose-0.2"}  # what `split: prose` meant in each format version


def migrate_settings(settings: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the current form of `settings`, from a `config.yaml` or checkpoint of format `version`."""
    if version < 3 and settings.get("graph") in (True, "true"):  # The values from YAML are text.
        settings = settings | {"legacy_edges": True}
    if version < 3 and (settings.get("item") or settings.get("text")):
        settings = settings | {"legacy_tables": True}
    settings = {"optimizer": "sgd"} | settings  # Runs that predate the setting used one rate for all rows.
    if version in _PROSE_RULES and settings.get("split") == "prose":
        return settings | {"split": _PROSE_RULES[version]}
    if version == 1 and settings.get("split") is None:  # WikiExtractor's tag lines were words.
        return settings | {"split": "whitespace"}
    return settings


def migrate_manifest(manifest: dict[str, Any], snapshot: Snapshot) -> dict[str, Any]:
    """Return the JSON `manifest` of `snapshot` in the current structure.

    `format_version` is unchanged, because the run's other files are still of that version.
    """
    if manifest["format_version"] == 1:  # Format 1 stored no tokenizer, and supported only skip-gram.
        from hogwild_w2v.config.yaml_file import parse_yaml_mapping

        content = snapshot.read_bytes(file_names.CONFIG) if file_names.CONFIG in snapshot else b""
        settings = parse_yaml_mapping(content, snapshot.path / file_names.CONFIG)
        manifest = manifest | {"tokenizer": {"split": migrate_settings(settings, 1).get("split")}}
        manifest["model"] = {"architecture": "skipgram"} | manifest["model"]
    if manifest["format_version"] == 2 and isinstance(tokenizer := manifest.get("tokenizer"), dict):
        manifest = manifest | {"tokenizer": tokenizer | {"split": migrate_settings(tokenizer, 2).get("split")}}
    return manifest
