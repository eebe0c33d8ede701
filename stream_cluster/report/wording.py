"""Names and figures as the page writes them."""

from stream_cluster.text import printable


def short(name: object, most: int = 44) -> str:
    """A name that fits beside a picture. Long names differ at either end, so the middle goes."""
    text = printable(str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 - 1e-9 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
