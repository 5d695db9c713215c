"""Rejection of requested settings that other settings would leave without effect."""

from collections.abc import Container

from hogwild_w2v.config.schema import Config, get_reader_flags, get_setting_fields
from hogwild_w2v.errors import InputError


def validate_applicability(config: Config, requested_names: Container[str]) -> None:
    """Check that every setting the user changed has an effect.

    Resolved values, inherited values and saved configs are exempt.

    Args:
        config: The settings, with `engine` already resolved.
        requested_names: The names of the settings that came from the user.

    Raises:
        InputError: A requested setting conflicts with another, or a table or graph option has no input file.
    """
    fields = get_setting_fields()
    if (reader_flags := get_reader_flags(config)) and config.corpus == fields["corpus"].default:
        raise InputError(f"{reader_flags[0]} needs a file to read. Without one, the corpus would be text8.")
    if config.corpus_checksum:  # Only a saved config has one.
        return
    for name, field in fields.items():
        find_conflict = field.properties.find_conflict
        is_changed = name in requested_names and getattr(config, name) != field.default
        if is_changed and find_conflict and (conflict := find_conflict(config)):
            raise InputError(f"{field.flag} does not apply with {conflict}.")
