"""Where settings come from. A flag beats a STREAM_CLUSTER_* variable, which beats the TOML file."""

import argparse
import difflib
import os
import tomllib
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from stream_cluster import field_settings as fields
from stream_cluster.client_options import secret_values
from stream_cluster.errors import UserError
from stream_cluster.half_life import spell_half_life
from stream_cluster.settings import (
    DEFINITIONS,
    LISTS,
    PASSWORDS,
    SENSITIVE,
    VARIABLE_PREFIX,
    Definition,
    Settings,
)

CONFIG_VARIABLE = VARIABLE_PREFIX + "CONFIG"


def add_flags(parser: argparse.ArgumentParser, names: Iterable[str] = DEFINITIONS) -> None:
    """Give a command --config and the flags of the named settings."""
    group = parser.add_argument_group(
        "settings", f"Each is also a {VARIABLE_PREFIX}* variable and a TOML key."
    )
    group.add_argument("--config", metavar="FILE", help="TOML file of settings")
    for name in names:
        setting = DEFINITIONS[name]
        if isinstance(setting.default, bool):
            group.add_argument(setting.flag, action=argparse.BooleanOptionalAction, help=setting.description)
            continue
        if name in PASSWORDS:  # Taken only to be refused: argparse would print an unknown flag's value.
            group.add_argument(setting.flag, help=argparse.SUPPRESS)
            continue
        if name == "client_options":
            group.add_argument(setting.flag, action="append", metavar="NAME=VALUE", help=setting.description)
            continue
        if name in LISTS:
            group.add_argument(
                setting.flag,
                action="extend",
                type=fields.parse_names,
                metavar="A,B",
                help=setting.description,
            )
            continue
        shown = (
            spell_half_life(setting.default) if isinstance(setting.default, timedelta) else setting.default
        )
        default = "" if shown is None else f" (default: {shown})"
        group.add_argument(
            setting.flag, metavar="|".join(setting.choices) or None, help=setting.description + default
        )


def load_settings(flags: argparse.Namespace, environment: Mapping[str, str] = os.environ) -> Settings:
    path = getattr(flags, "config", None) or environment.get(CONFIG_VARIABLE)
    values = _read_file(Path(path)) if path else {}
    for name, setting in DEFINITIONS.items():
        text = _read_variable(setting, environment)
        given = [] if text is None else [setting.check(text, setting.variable)]
        if getattr(flags, name, None) is not None:
            given.append(_check_flag(setting, getattr(flags, name)))
        for value in given:
            # Options add up, so that a secret one can come from elsewhere than the rest.
            values[name] = values.get(name, {}) | value if name == "client_options" else value
    _refuse_misspelt_variables(environment)
    return Settings(**values)


def _check_flag(setting: Definition, given: object) -> Any:
    value = setting.check(given, setting.flag)
    if (
        setting.name in PASSWORDS
        or (setting.name == "schema_registry_url" and "@" in value)
        or (setting.name == "client_options" and secret_values(value))
    ):
        raise UserError(
            f"{setting.flag} cannot take a secret, since other users can see a flag; set {setting.variable} "
            f"or {setting.variable}_FILE, or put {setting.name} in the --config file"
        )
    return value


def _read_variable(setting: Definition, environment: Mapping[str, str]) -> str | None:
    """An empty variable is unset: that is what Compose makes of `${UNSET}`."""
    value, pointer = environment.get(setting.variable), f"{setting.variable}_FILE"
    if setting.name not in SENSITIVE or not environment.get(pointer):
        return value or None
    if value:
        raise UserError(f"set {setting.variable} or {pointer}, not both")
    try:
        return Path(environment[pointer]).read_text(encoding="utf-8-sig").rstrip("\n")
    except (OSError, ValueError) as error:  # Not the path: it may be the secret, put there by mistake.
        problem = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise UserError(f"cannot read the file that {pointer} names: {problem}") from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read the settings in {path}: {error}") from None
    for key in table:
        if key not in DEFINITIONS:
            raise UserError(f"{path} has an unknown setting {key!r}{_suggestion(key, DEFINITIONS)}")
    return {key: DEFINITIONS[key].check(value, f"{key} in {path}") for key, value in table.items()}


def _refuse_misspelt_variables(environment: Mapping[str, str]) -> None:
    """Refuse near misses only: Kubernetes sets STREAM_CLUSTER_PORT and others for a service of this name."""
    known = [*DEFINITIONS, "config", *(f"{name}_file" for name in SENSITIVE)]
    for variable in environment:
        name = variable.removeprefix(VARIABLE_PREFIX).lower()
        if variable.startswith(VARIABLE_PREFIX) and name not in known:
            for match in difflib.get_close_matches(name, known, n=1, cutoff=0.8):
                raise UserError(
                    f"unknown variable {variable}; did you mean {VARIABLE_PREFIX}{match.upper()}?"
                )


def _suggestion(word: str, known: Collection[str]) -> str:
    matches = difflib.get_close_matches(word, known, n=1)
    return f"; did you mean {matches[0]}?" if matches else f"; the settings are {', '.join(known)}"
