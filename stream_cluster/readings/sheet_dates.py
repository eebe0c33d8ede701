"""Dates as spreadsheets and loggers write them, made ISO 8601. Only a whole file can settle some of them."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Literal

from stream_cluster.errors import UserError

DateOrder = Literal["day-first", "month-first"]

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r"\s?(?P<half>[ap]m)?\s?(?P<zone>z|utc|gmt|[-+]\d\d:?\d\d)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
# Dots and dashes need a full year, so that 1.2.27 stays a version.
_NUMERIC = rf"(?P<first>\d\d?)(?:/|-(?=\d\d?-\d{{4}}))(?P<next>\d\d?)[-/]{_YEAR}"
_SPELLINGS = [
    re.compile(rf"{date}(?:[ T,]+{_CLOCK})?", re.IGNORECASE)
    for date in (
        _NUMERIC,
        rf"(?P<day>\d\d?)[-/ ]{_MONTH}[-/ ]{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
        r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!T)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
    )
]
_NUMERIC_DATES = re.compile(rf"(?<![\w/-]){_NUMERIC}(?![\d/-])")
_CLOCK_ALONE = re.compile(_CLOCK, re.IGNORECASE)

_SERIAL_EPOCH = datetime(1899, 12, 30)
_SERIAL = re.compile(r"(?P<days>\d{5})(?:[.,](?P<fraction>\d+))?")
_SERIAL_DAYS = range(32_874, 73_051)  # 1990 to 2100.
_DATE_NAME = re.compile(r"(^|[\W_])(date|datum)(.?time)?($|[\W_])|^day$", re.IGNORECASE)
_TIME_NAME = re.compile(r"^(time|time.?stamp|ts|zeit|uhrzeit)\b|[_ ]at$", re.IGNORECASE)


class DateColumns:
    """Finds the date columns in the first rows, and rewrites them in all."""

    def __init__(
        self,
        names: list[str],
        head: list[list[str]],
        order: DateOrder | None,
        whole_text: Callable[[], Iterable[str]],
    ) -> None:
        self._order = order
        self._whole_text = whole_text
        self._dates: list[int] = []
        self._serials: list[int] = []
        days, clocks = [], []
        for place, name in enumerate(names):
            cells = [row[place] for row in head if len(row) > place and row[place] not in ("", name)]
            if _mostly(cells, _match) and not all(
                cell[4:5] == "-" and "m" not in cell.lower() for cell in cells
            ):
                self._dates.append(place)
            elif _are_serials(name, cells):
                self._serials.append(place)
            if _mostly(cells, _is_day) or (place in self._serials and _mostly(cells, str.isdigit)):
                days.append(place)
            elif _TIME_NAME.search(name) and _mostly(cells, _CLOCK_ALONE.fullmatch):
                clocks.append(place)
        self._split = (days[0], clocks[0]) if len(days) == len(clocks) == 1 else None

    def rewrite(self, columns: list[Sequence[str]]) -> None:
        """A cell that is no date stays as it is."""
        for place in self._dates:
            cells = columns[place]
            if self._order is None:
                self._order = _order_shown(cells)
            columns[place] = list(map(self._to_iso, cells))
        for place in self._serials:
            columns[place] = list(map(_serial_to_iso, columns[place]))
        if self._split:  # A date alone would put every reading at midnight.
            day, clock = self._split
            columns[clock] = list(map(self._join, columns[day], columns[clock]))

    def _join(self, day: str, clock: str) -> str:
        both = f"{day.strip()} {clock.strip()}"
        return self._to_iso(both) if _match(both) else clock

    def _to_iso(self, cell: str) -> str:
        match = _match(cell)
        if match is None:
            return cell
        if "first" in match.re.groupindex:
            day, month = self._day_and_month(int(match["first"]), int(match["next"]), cell)
        else:
            day, name = int(match["day"]), match["month"].lower()
            month = _MONTHS.index(name) + 1 if name in _MONTHS else int(name)
        year = int(match["year"])
        if year < 100:
            year += 2000 if year < 70 else 1900
        date = f"{year:04}-{month:02}-{day:02}"
        if match["hour"] is None:
            return date
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"].lower() == "pm")
        fraction = (match["fraction"] or "").replace(",", ".")
        zone = "Z" if (match["zone"] or "").isalpha() else match["zone"] or ""
        return f"{date}T{hour:02}:{match['minute']}:{match['second'] or '00'}{fraction}{zone}"

    def _day_and_month(self, first: int, second: int, cell: str) -> tuple[int, int]:
        if first != second and self._order is None:
            self._order = _order_shown(self._whole_text())
            if self._order is None:
                raise UserError(
                    f"the date {cell!r} may have its day or its month first; "
                    "give --date-order day-first or --date-order month-first"
                )
        day, month = (second, first) if self._order == "month-first" else (first, second)
        if month > 12 >= day:
            raise UserError(f"its dates are {self._order}, but {cell!r} is not")
        return day, month


def _match(cell: str) -> re.Match[str] | None:
    return next(filter(None, (spelling.fullmatch(cell.strip()) for spelling in _SPELLINGS)), None)


def _is_day(cell: str) -> bool:
    match = _match(cell)
    return match is not None and match["hour"] is None


def _mostly(cells: list[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(map(bool, map(test, cells))) > len(cells)


def _order_shown(texts: Iterable[str]) -> DateOrder | None:
    for text in texts:
        for first, second, _ in _NUMERIC_DATES.findall(text):
            if min(int(first), int(second)) <= 12 < max(int(first), int(second)) <= 31:
                return "day-first" if int(first) > 12 else "month-first"
    return None


def _serial(cell: str) -> re.Match[str] | None:
    match = _SERIAL.fullmatch(cell.strip())
    return match if match and int(match["days"]) in _SERIAL_DAYS else None


def _are_serials(name: str, cells: list[str]) -> bool:
    """Under a name like `time`, 46389.5 may be seconds. Only days need five decimals to tell the time."""
    if not _mostly(cells, _serial):
        return False
    serials = list(filter(None, map(_serial, cells)))
    precise = any(len(serial["fraction"] or "") >= 5 for serial in serials)
    days = [int(serial["days"]) for serial in serials]
    as_days = precise and max(days) - min(days) < len(days) * 2
    return bool(_DATE_NAME.search(name) or (_TIME_NAME.search(name) and as_days))


def _serial_to_iso(cell: str) -> str:
    match = _serial(cell)
    if match is None:
        return cell
    day = _SERIAL_EPOCH + timedelta(int(match["days"]))
    if match["fraction"] is None:
        return day.date().isoformat()
    # With fewer than eight decimals, milliseconds would be rounding noise.
    seconds = round(float("." + match["fraction"]) * 86_400, 3 if len(match["fraction"]) >= 8 else 0)
    return (day + timedelta(seconds=seconds)).isoformat()
