"""Reads a report as its reader sees it."""

import base64
import re
from html import unescape
from xml.etree import ElementTree


class Page:
    def __init__(self, path):
        self.html = path.read_text(encoding="utf-8")
        self.text = text_of(self.html.partition("<body>")[2])
        self.pictures = [
            ElementTree.fromstring(base64.b64decode(data))
            for data in re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', self.html)
        ]

    @property
    def drawn_text(self):
        return {text.text for picture in self.pictures for text in picture.iterfind(".//{*}text")}

    def part(self, name):
        return re.search(rf'<(\w+)[^>]* id="{name}".*?</\1>', self.html, re.DOTALL)[0]

    def table(self, name):
        """The cells of each row, by the row's first cell."""
        rows = re.findall(r"<tr>(.*?)</tr>", self.part(name), re.DOTALL)
        cells = [
            list(map(text_of, re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.DOTALL))) for row in rows
        ]
        return {first: rest for first, *rest in cells}

    def counts(self, model):
        _, *rows = self.table(f"matrix-{model}").items()
        return {name: [int(cell.replace(",", "")) for cell in cells] for name, cells in rows}


def text_of(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())
