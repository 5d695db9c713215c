"""The properties that a field of `Config` declares, and the conversion of one value to the field's type."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self, get_args

import msgspec

from hogwild_w2v.errors import InputError

type FileKind = Literal["text", "table", "graph"]

ALL_FILE_KINDS: tuple[FileKind, ...] = ("text", "table", "graph")
NAMED_CORPORA = ("text8", "demo")
_BOOLEAN_WORDS = {"yes": True, "on": True, "no": False, "off": False}


@dataclass(frozen=True)
class Setting:
    """The properties of one setting. It is the last item of the field's `Annotated` type.

    Attributes:
        help_group: The section of `--help` that lists the flag. None hides the flag.
        description: The flag's help text.
        metavar: The value's placeholder in `--help`. The default is N for numbers, else NAME.
        default_depends_on_input: Whether tables and graphs have a different default than text.
        excluded_commands: The training commands that have no flag for the setting.
        cache_key_for: The kinds of file whose encoded corpus depends on the value.
        inherited: Whether a run with `init_from` defaults to the pretrained model's value.
        invalidated_by: The settings that discard the inherited value when the user changes one of them.
        fixed_on_resume: Whether the shards, schedule or matrices depend on the value, so `resume` must keep it.
        saved: Whether the run directory's `config.yaml` holds the value.
        selects_reader: Whether the setting selects how the corpus is parsed. At most one such setting may be set.
        parses_events: Whether `recommend --table` defaults to the run's value when it parses an event table.
        requires: The setting that must be set before this one may differ from its default.
        find_conflict: Given a `Config`, describes what leaves this setting without effect, or returns None.
        is_input_path: Whether the value is a path to read, or several.
        reserved_names: The values of an input path that do not name a file.
        gensim_keyword: The `Word2Vec` keyword whose value is passed to this setting.
        gensim_aliases: Other gensim keywords, for which the unknown-setting error suggests this setting.
    """

    help_group: str | None
    description: str
    _: KW_ONLY
    metavar: str | None = None
    default_depends_on_input: bool = False
    excluded_commands: tuple[str, ...] = ()
    cache_key_for: tuple[FileKind, ...] = ()
    inherited: bool = False
    invalidated_by: tuple[str, ...] = ()
    fixed_on_resume: bool = True
    saved: bool = True
    selects_reader: bool = False
    parses_events: bool = False
    requires: str | None = None
    find_conflict: Callable[[Any], str | None] | None = None
    is_input_path: bool = False
    reserved_names: tuple[str, ...] = ()
    gensim_keyword: str | None = None
    gensim_aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class SettingField:
    """A field of `Config` with its declared properties."""

    name: str
    default: Any
    annotation: Any  # including the bounds and, if the setting is optional, None
    value_type: Any  # excluding both
    properties: Setting

    @classmethod
    def from_struct_field(cls, field: msgspec.structs.FieldInfo) -> Self:
        """Return the description of `field`, whose type is `Annotated[...]` or `Annotated[...] | None`."""
        annotated = field.type if hasattr(field.type, "__metadata__") else get_args(field.type)[0]
        value_type, *_, properties = get_args(annotated)
        return cls(field.name, field.default, field.type, value_type, properties)

    @property
    def flag(self) -> str:
        """The command-line option, such as `--min-count`."""
        return format_flag(self.name)

    @property
    def is_numeric(self) -> bool:
        """Whether the value is an int or a float."""
        return self.value_type in (int, float)

    @property
    def is_boolean(self) -> bool:
        """Whether the value is a bool."""
        return self.value_type is bool

    @property
    def is_repeatable(self) -> bool:
        """Whether the value is a tuple of strings."""
        return isinstance(self.default, tuple)

    def convert_value(self, value: Any) -> Any:
        """Convert a value to the field's type and check its bounds.

        Args:
            value: A Python or NumPy value, a path, or the text of a flag or YAML scalar.

        Returns:
            The converted value.

        Raises:
            InputError: `value` has the wrong type or is out of bounds.
        """
        builtin = _convert_to_builtin(value)
        if self.is_repeatable:
            items = builtin if isinstance(builtin, list) else [] if builtin is None else [builtin]
            builtin = [str(item) if isinstance(item, int) else item for item in items]
        elif isinstance(builtin, str) and self.is_numeric:
            for number_type in (float, int):  # Unlike msgspec, these parse 5_000_000, .025 and +1.e-4.
                with suppress(ValueError):
                    builtin = number_type(value)
        elif isinstance(builtin, str) and self.is_boolean:
            builtin = _BOOLEAN_WORDS.get(builtin.lower(), builtin)
        try:
            return msgspec.convert(builtin, self.annotation, strict=False)
        except msgspec.ValidationError as error:
            choices = getattr(msgspec.inspect.type_info(self.value_type), "values", None)
            reason = f"Expected one of {', '.join(choices)}" if choices else str(error).replace("`", "")
            raise InputError(f"Bad value {value!r} for {self.name}. {reason}.") from None


def format_flag(name: str) -> str:
    """Return the command-line option for the setting `name`."""
    return f"--{name.replace('_', '-')}"


def _convert_to_builtin(value: Any) -> Any:
    """Convert paths to strings and NumPy values to Python's. A path named like a built-in corpus stays a path."""
    if isinstance(value, list | tuple):
        return [_convert_to_builtin(item) for item in value]
    if isinstance(value, os.PathLike):
        path = os.fspath(value)
        return f".{os.sep}{path}" if path in NAMED_CORPORA else path
    return value.tolist() if hasattr(value, "tolist") else value
