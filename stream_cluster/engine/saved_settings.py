"""The settings that a model was learned with, and whether others can go on with it."""

from typing import Any

import msgspec

from stream_cluster.errors import UserError
from stream_cluster.half_life import parse_half_life, spell_half_life
from stream_cluster.settings import FIELD_SETTINGS, Settings


def to_state(settings: Settings) -> dict[str, Any]:
    return {"k": settings.k, "half_life": _half_life(settings), "fields": field_rules(settings)}


def from_state(state: dict[str, Any]) -> Settings:
    half_life = parse_half_life(state["half_life"] or "auto")
    saved = msgspec.convert(state["fields"], Settings)
    return msgspec.structs.replace(saved, k=state["k"], half_life=half_life)


def require_agreement(saved: Settings, given: Settings) -> None:
    _require_same("--weight", _weights(saved), _weights(given))
    _require_same("--k", saved.k, given.k)
    _require_same("--half-life", _half_life(saved), _half_life(given))


def field_rules(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in FIELD_SETTINGS}


def _half_life(settings: Settings) -> str | None:
    return None if settings.half_life is None else spell_half_life(settings.half_life)


def _weights(settings: Settings) -> str | None:
    return ",".join(f"{name}={weight:g}" for name, weight in sorted(settings.weight.items())) or None


def _require_same(flag: str, saved: object, given: object) -> None:
    if saved != given:
        wanted = f"without {flag}" if saved is None else f"with {flag} {saved}"
        raise UserError(f"the saved model was learned {wanted}; run {wanted} to go on with it")
