"""Users' text, made safe for a terminal or a log."""

import json


def printable(text: str) -> str:
    """Spell out line breaks, escapes and other invisible characters, as JSON would."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)
