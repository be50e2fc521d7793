"""Writes docs/options.md from the help of build/bin/fovea, which engine/core/options.h gives."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/options.md"
OPENING = """# Options of extraction

These are flags of `fovea extract`, `match`, `draw` and `load`. Python takes the same names with
underscores, and [options.proto](../proto/fovea/v1/options.proto) has the gRPC API's.
[Algorithms](algorithms.md) says what they do.

An option that is not given takes the [preset's](algorithms.md#presets) value, or else its default.
A switch is off unless the table says otherwise, and has an opposite, such as `--no-upsample`. A
flag that does not apply to the chosen algorithm is an error. `tests/option_tables.py` writes this
page.
"""
TITLES = {"Every": "Every algorithm", "fast": "FREAK's FAST detector", "detector": "FREAK"}


def page(program: Path) -> str:
    text = subprocess.check_output([program, "extract", "--help"], text=True)
    tables: dict[str, list[str]] = {}
    for heading, body in re.findall(r"^(Every|Several|For \w+).*:\n((?:  .*\n)+)", text, re.M):
        flag = ""
        for given, owner, words in re.findall(
            r"^  (--\S+(?: \S+)?)? +(?:([a-z]+): )?(.*)", body, re.M
        ):
            flag = given or flag
            name = owner or heading.removeprefix("For ")
            rows = tables.setdefault(TITLES.get(name, name.upper()), [])
            rows.append(f"| `{flag}` | {words} |\n")
    return OPENING + "".join(
        f"\n## {title}\n\n| Flag | Meaning |\n|---|---|\n{''.join(rows)}"
        for title, rows in tables.items()
    )


if __name__ == "__main__":
    PAGE.write_text(page(ROOT / "build/bin/fovea"))
