"""Collection of the settings that the user requested.

In increasing precedence, a run's settings come from the defaults, the model that `init_from` names, a `Config` or YAML
file, and keywords or flags. This module merges the last two.
"""

import os
from typing import Any

from hogwild_w2v.config.schema import Config, get_explicit_settings, make_config
from hogwild_w2v.config.yaml_file import read_settings
from hogwild_w2v.errors import InputError

type ConfigSource = Config | str | os.PathLike[str] | None


def collect_requested_settings(config: ConfigSource, /, **settings: Any) -> dict[str, Any]:
    """Merge the user's settings without validating them.

    Args:
        config: A `Config`, whose explicit fields are used; the path of a YAML file; or None.
        **settings: Values that override `config`.

    Returns:
        The requested values by setting name.

    Raises:
        InputError: `config` has another type, or its file cannot be read.
    """
    if isinstance(config, Config):
        return get_explicit_settings(config) | settings
    if config is None:
        return settings
    if not isinstance(config, str | os.PathLike):
        raise InputError(f"config is a Config or the path of a YAML file, not {type(config).__name__}.")
    return read_settings(config) | settings


def load_config(config: ConfigSource, /, **settings: Any) -> Config:
    """Return the validated `Config` of `config` overridden by `settings`. See `collect_requested_settings`."""
    return make_config(**collect_requested_settings(config, **settings))
