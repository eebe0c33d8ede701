"""Nested objects to columns named by dotted paths. It works a column at a time, not a reading at a time."""

from itertools import repeat
from operator import itemgetter
from typing import Any

from stream_cluster.arrays import Floats
from stream_cluster.readings.decoding import Document, Refusal

MAX_FIELDS = 1024
MAX_DEPTH = 16
MAX_PATH_LENGTH = 256
MAX_ARRAY_LENGTH = 32

Scalars = tuple[list[Any] | Floats, set[type]]
"""A field's values, None where it is absent, and their types."""

CONTAINERS = frozenset([dict, list])


class Flattened:
    """Raises `Refusal` if the documents, taken together, pass a limit."""

    def __init__(self, documents: list[Document]) -> None:
        self.columns: dict[str, Scalars] = {}
        self.keys: set[str] = set()
        """The keys of objects at every level."""
        self.lists_objects = False
        self._fields = 0
        self._add_objects(documents, "", depth=1)

    def _add_objects(self, objects: list[Document], prefix: str, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Refusal("too_deep", f"nested more than {MAX_DEPTH} levels deep")
        for key, values in self._members(objects).items():
            path = prefix + key
            self.keys.add(key)
            if len(path) > MAX_PATH_LENGTH:
                raise Refusal("name_too_long", f"a field's path is over {MAX_PATH_LENGTH} characters long")
            types = set(map(type, values))
            if types & CONTAINERS:
                self.lists_objects |= list in types and any(map(is_list_of_objects, values))
                children = values if types == {dict} else list(map(_as_object, values))
                self._add_objects(children, path + ".", depth + 1)
                if types - CONTAINERS <= {type(None)}:
                    continue
                values = [None if type(value) in CONTAINERS else value for value in values]
                types = (types - CONTAINERS) | {type(None)}
            self._add_scalars(path, values, types)

    def _members(self, objects: list[Document]) -> dict[str, list[Any]]:
        members = _members_if_alike(objects)
        keys = members or set().union(*objects)
        self._fields += len(keys)
        if self._fields > MAX_FIELDS:
            raise Refusal("too_many_fields", f"more than {MAX_FIELDS} fields")
        return members or {key: list(map(dict.get, objects, repeat(key))) for key in sorted(keys)}

    def _add_scalars(self, path: str, values: list[Any], types: set[type]) -> None:
        if path in self.columns:  # {"a": {"b": 1}} and {"a.b": 1} name the same field.
            earlier, _ = self.columns[path]
            values = [new if old is None else old for old, new in zip(earlier, values, strict=True)]
            types = set(map(type, values))
        self.columns[path] = values, types


def _members_if_alike(objects: list[Document]) -> dict[str, list[Any]]:
    """The usual case, made quick: every object has the keys of the first and no others."""
    if len(objects[0]) > MAX_FIELDS or sum(map(len, objects)) != len(objects) * len(objects[0]):
        return {}
    try:
        return {key: list(map(itemgetter(key), objects)) for key in sorted(objects[0])}
    except KeyError:
        return {}


def is_list_of_objects(value: Any) -> bool:
    return type(value) is list and bool(value) and all(type(item) is dict for item in value)


def _as_object(value: object) -> Document:
    if isinstance(value, list) and len(value) <= MAX_ARRAY_LENGTH:
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}
