"""The settings that a run inherits from the pretrained model that `init_from` names."""

import logging
from typing import Any

from hogwild_w2v.config.schema import Config, get_setting_fields, make_config
from hogwild_w2v.readers.registry import get_corpus_defaults
from hogwild_w2v.storage import file_names
from hogwild_w2v.vectors import Embeddings

log = logging.getLogger(__name__)


def build_layered_config(settings: dict[str, Any], pretrained: Embeddings | None) -> Config:
    """Combine requested, inherited and default settings, in decreasing precedence.

    Args:
        settings: The values that the user requested.
        pretrained: The model to inherit from, if any.

    Returns:
        The validated config. Its defaults are those of the input type.
    """
    inherited = {} if pretrained is None else _drop_invalidated(_get_inheritable_settings(pretrained), settings)
    if pretrained is not None and settings.get("item"):
        inherited |= _get_refresh_settings(pretrained, inherited, settings)
    corpus_defaults = get_corpus_defaults(make_config(**inherited | settings)).settings
    config, fields = make_config(**corpus_defaults | inherited | settings), get_setting_fields()
    non_default_values = [
        f"{name} {getattr(config, name)}"
        for name in inherited
        if name not in settings and getattr(config, name) != fields[name].default
    ]
    if non_default_values:
        log.info(f"As in the earlier model: {', '.join(non_default_values)}.")
    return config


def _get_inheritable_settings(pretrained: Embeddings) -> dict[str, Any]:
    """Return the saved settings that are marked `inherited`, and those that the model's arrays determine."""
    metadata = pretrained.run_metadata
    saved = metadata.parse_settings() if metadata else {}
    inherited = {
        name: saved[name]
        for name, field in get_setting_fields().items()
        if field.properties.inherited and name in saved
    }
    inherited["dim"] = pretrained.dim
    if metadata and saved.get("stopwords") and file_names.STOPWORDS not in metadata.attachments:
        inherited["stopwords"] = saved["stopwords"]  # Format 1 stores only the file's path.
    if pretrained.subwords:
        inherited["subwords"] = "{}-{}".format(*pretrained.subwords.ngram_lengths)
        inherited["buckets"] = pretrained.subwords.bucket_count
    return inherited


def _get_refresh_settings(
    pretrained: Embeddings, inherited: dict[str, Any], settings: dict[str, Any]
) -> dict[str, Any]:
    """Return the defaults for adding a table of events, which may cover only a day, to `pretrained`."""
    defaults: dict[str, Any] = {}
    if str(inherited.get("min_count")) == "2":  # Otherwise an item that is sold once a day would never enter.
        defaults["min_count"] = 1
    trends = pretrained.run_metadata and pretrained.run_metadata.trends
    if trends and (settings.get("time") or settings.get("order")):
        defaults |= {"half_life": trends.half_life, "trend": trends.strength}
    return defaults


def _drop_invalidated(inherited: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Return `inherited` without the values that depend on a setting which `settings` changes or disables."""
    changed = {name for name in settings if name in inherited and str(settings[name]) != str(inherited[name])}
    disabled = {name for name in changed if settings[name] in (None, 0, "0")}

    def is_valid(name: str) -> bool:
        properties = get_setting_fields()[name].properties
        return changed.isdisjoint(properties.invalidated_by) and properties.requires not in disabled

    return {name: value for name, value in inherited.items() if is_valid(name)}
