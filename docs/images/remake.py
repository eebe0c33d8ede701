"""Remake the pictures in this folder: `python docs/images/remake.py`.

It runs the commands in docs/report.md, and has Chromium photograph parts of the pages that they write.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

HERE = Path(__file__).parent
PICTURES = {
    "report.png": ("plant.html", "#map, #time"),
    "iris-2.png": ("iris-2.html", "#map, #k"),
    "iris-3.png": ("iris-3.html", "#map"),
}
CHROMIUM = (
    "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --window-size=1200,2000"
)


def run_walk_through(folder: Path) -> None:
    text = (HERE.parent / "report.md").read_text(encoding="utf-8").partition("## Iris")[2]
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, check=True)


def photograph(page: Path, sections: str, picture: Path) -> None:
    part, shot = page.with_name("part.html"), page.with_name("shot.png")
    only = f"body > :not({sections}) {{ display: none }} #map h2 {{ border: 0 }}</style>"
    part.write_text(page.read_text(encoding="utf-8").replace("</style>", only), encoding="utf-8")
    flags = [f"--user-data-dir={page.with_name('profile')}", f"--screenshot={shot}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    subprocess.run([*CHROMIUM.split(), *flags, part.as_uri()], check=True, capture_output=True)
    image = Image.open(shot).convert("RGB")
    image = ImageOps.expand(image.crop(ImageOps.invert(image).getbbox()), 16, "white")
    # The commonest colours are kept as they are, or the cells' pale tints would run together.
    common = [part for _, colour in sorted(image.getcolors(1 << 24), reverse=True)[:64] for part in colour]
    palette = Image.new("P", (1, 1))
    palette.putpalette(common + image.quantize(192, Image.Quantize.MAXCOVERAGE).getpalette())
    image.quantize(palette=palette, dither=Image.Dither.NONE).save(picture, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        run_walk_through(Path(temporary))
        for name, (page, sections) in PICTURES.items():
            photograph(Path(temporary, page), sections, HERE / name)
