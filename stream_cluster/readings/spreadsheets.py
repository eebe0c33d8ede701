"""CSV as spreadsheets and loggers save it. Each row becomes the JSON message that a sensor would send."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

import msgspec

from stream_cluster.errors import UserError
from stream_cluster.readings.sheet_dates import DateColumns, DateOrder
from stream_cluster.readings.values import is_missing

HEAD_LINES = 50

_DELIMITERS = "\t;|,"  # On a tie the comma loses, since it also occurs inside numbers.
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,30})?(\.\d+)?(?<=\d)([eE][-+]?\d\d?)?", re.ASCII)
_ANY_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}([. \xa0\u202f]\d{3})+),\d+([eE][-+]?\d+)?")
_GROUPING_COMMA = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_GROUPING_POINT = re.compile(r"[-+]?[1-9]\d{0,2}([. \xa0\u202f]\d{3})+")
_MAYBE_NUMBER_LINE = re.compile(r"^[^a-df-zA-DF-Z:\n]*$", re.MULTILINE)
_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")  # As accounts write it.
_PLAIN_SIGNS = {
    0x2212: "-",
    **{wide: chr(wide - 0xFEE0) for wide in range(0xFF0B, 0xFF1A)},
}  # Full-width too.
_SUMMARIES = frozenset(["total", "totals", "grand total", "sum", "average", "mean"])
_decode_numbers = msgspec.json.Decoder(list[int | float]).decode


class Lines(NamedTuple):
    """Messages with their line numbers, and the lines among them that could not be made into one."""

    numbers: list[int]
    values: list[bytes | None]
    problems: list[tuple[int, str]]


class _Layout(NamedTuple):
    delimiter: str
    header_line: int
    """The last line of the header, which may have a row of units."""
    names: list[str]
    decimal_comma: bool
    first_rows: list[list[str]]


def read_csv(
    head: list[bytes],
    blocks: Iterator[list[bytes]],
    date_order: DateOrder | None,
    whole_text: Callable[[], Iterable[str]],
) -> Iterator[Lines]:
    """`whole_text` reads the file again, for when the rows so far leave the order of day and month open."""
    layout = _find_layout([line.decode(errors="replace") for line in head[: 20 * HEAD_LINES]])
    dates = DateColumns(layout.names, layout.first_rows, date_order, whole_text)
    names, header_line, lines_at_hand = layout.names, layout.header_line, 0

    def texts() -> Iterator[str]:
        nonlocal lines_at_hand
        for block in chain([head], blocks):
            lines_at_hand += len(block)
            yield from map(bytes.decode, block, repeat("utf-8"), repeat("surrogateescape"))

    reader = csv.reader(texts(), delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    rows: dict[int, list[str]] = {}
    problems: list[tuple[int, str]] = []
    while True:
        number = reader.line_num + 1
        try:
            row = next(reader)
            if number > header_line and _is_data(row, names):
                rows[number] = row if len(row) == len(names) else row[: len(names)]
        except StopIteration:
            return
        except csv.Error as error:
            if number > header_line:
                problems.append((number, f"not CSV: {error}"))
        if reader.line_num == lines_at_hand:
            yield Lines(list(rows), _to_messages(list(rows.values()), layout, dates), problems)
            rows, problems = {}, []


def _is_data(row: list[str], names: list[str]) -> bool:
    """Blank rows, comments, totals and a repeated header are not. Raise `csv.Error` for a broken row."""
    text = "".join(row)
    if not text.strip() or row == names or (text[0] == "#" and len(row) != len(names)):
        return False
    if len(row) != len(names) and (len(row) < len(names) or "".join(row[len(names) :]).strip()):
        raise csv.Error(f"{len(row)} cells, where the header has {len(names)}")
    if "" in row and row[0].lower() in _SUMMARIES:
        return False
    try:
        text.encode()
    except UnicodeEncodeError:
        raise csv.Error("the text is not UTF-8") from None
    return True


def _find_layout(head: list[str]) -> _Layout:
    delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(_filled_rows(head, candidate)))
    rows = _filled_rows(head, delimiter)
    if not rows:
        raise UserError("it has no header row")
    # A title or a note above the header fills fewer cells than the data does.
    usual = _usual([sum(map(bool, row)) for row in rows.values()])
    line, header = next((n, row) for n, row in rows.items() if sum(map(bool, row)) + (not row[0]) >= usual)
    if header[0] == "TOA5" and line + 1 in rows:  # A Campbell logger's title is as full as a header.
        line, header = line + 1, rows[line + 1]
    if 2 * sum(bool(_ANY_NUMBER.fullmatch(name)) for name in header) > len(header):
        raise UserError(f"line {line} holds numbers; put a header row of field names above it")
    if "\ufffd" in "".join(header):
        raise UserError(f"line {line} is not UTF-8 text; save the file as UTF-8")
    data = [row for number, row in rows.items() if number > line]
    while not header[-1] and not any(any(row[len(header) - 1 :]) for row in data):
        header.pop()
    names = [name or f"column_{place}" for place, name in enumerate(header, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"the header on line {line} has {count} columns named {name!r}; rename them")
    # Under the units, a logger may say how it has processed each field.
    extra = next(
        (n for n in (1, 2) if len(data) > n and all(_is_units_row(row, data[n]) for row in data[:n])), 0
    )
    line = [number for number in rows if number >= line][extra]
    return _Layout(
        delimiter, line, names, _has_decimal_comma(list(chain(*data)), delimiter), data[:HEAD_LINES]
    )


def _is_units_row(row: list[str], below: list[str]) -> bool:
    above_numbers = [cell for cell, under in zip(row, below, strict=False) if _ANY_NUMBER.fullmatch(under)]
    words = [cell for cell in above_numbers if not is_missing(cell)]
    # Dashes stand for "no unit" if the row has nothing else, not even a time or a sensor.
    only_dashes = set(row) <= {"", "-"}
    return only_dashes or (not any(map(_ANY_NUMBER.fullmatch, row)) and len(set(words)) >= 2)


def _filled_rows(head: list[str], delimiter: str) -> dict[int, list[str]]:
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise UserError(f"line {reader.line_num} is not CSV: {error}") from None
    return {number: row for number, row in rows if any(row)}


def _usual(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0] if counts else 0


def _regularity(rows: dict[int, list[str]]) -> int:
    widths = [len(row) for row in rows.values() if len(row) > 1]
    return widths.count(_usual(widths))


def _has_decimal_comma(cells: list[str], delimiter: str) -> bool:
    with_comma = list(filter(_DECIMAL_COMMA.fullmatch, cells))
    if not all(map(_GROUPING_COMMA.fullmatch, with_comma)):
        return True
    if not with_comma or any("." in cell for cell in cells if _NUMBER.fullmatch(cell)):
        return False
    if delimiter == ";":
        return True
    raise UserError(
        f"the comma in {with_comma[0]!r} may mark decimals or thousands; write numbers like 1234.5"
    )


def _to_messages(rows: list[list[str]], layout: _Layout, dates: DateColumns) -> list[bytes | None]:
    if not rows:
        return []
    texts: list[Sequence[str]] = list(zip(*rows, strict=True))
    dates.rewrite(texts)
    columns = [_to_values(cells, layout.decimal_comma) for cells in texts]
    readings = map(dict, map(zip, repeat(layout.names), zip(*columns, strict=True)))
    return list(map(msgspec.json.encode, readings))


def _to_values(cells: Sequence[str], decimal_comma: bool) -> Sequence[float | str | None]:
    if not decimal_comma:
        try:
            numbers = _decode_numbers(f"[{','.join(cells)}]")
            if len(numbers) == len(cells):
                return numbers
        except ValueError:
            pass  # Some cell is not a plain number.
    if not _MAYBE_NUMBER_LINE.search("\n".join(cells)):
        return list(map(str.strip, cells))
    values = {cell: _to_value(cell.strip(), decimal_comma) for cell in set(cells)}
    return [values[cell] for cell in cells]


def _to_value(cell: str, decimal_comma: bool) -> float | str | None:
    text = cell if cell.isascii() else cell.translate(_PLAIN_SIGNS)
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if not decimal_comma and _GROUPING_COMMA.fullmatch(text):
        text = text.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(text) or (decimal_comma and _GROUPING_POINT.fullmatch(text)):
        text = re.sub(r"[.\s]", "", text).replace(",", ".")
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return cell or None
