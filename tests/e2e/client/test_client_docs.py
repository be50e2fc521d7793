"""The client's pages say what the programs do."""

import os
import re
from pathlib import Path

from cli import fovea, load, photo
from servers import BIN

DOCS = Path(__file__).parents[3] / "docs"


def test_cpp_example_runs():
    Path("broken.png").touch()
    run = fovea(
        photo("a.png", size=(200, 150)),
        "broken.png",
        program=BIN.parent / "tests/bin/manual_example",
        env={"PATH": f"{BIN}:{os.environ['PATH']}"},
    )
    assert run.stdout.startswith("100 features on ")
    assert run.stderr.startswith("broken.png: ")
    assert load("a.png.npz")["descriptors"].shape == (100, 128)


def test_python_example_reads_a_feature_file(extract, capsys):
    extract(photo("sample.jpg"), "--max-features", 7, output="features")
    exec(re.search(r"```python\n(.*?)```", (DOCS / "feature-files.md").read_text(), re.DOTALL)[1])
    assert capsys.readouterr().out == "sift (7, 2) (7, 128)\n"


def test_manual_and_help_name_the_same_flags():
    def flags(text):
        return set(re.findall(r"--[a-z][a-z-]*[a-z]", text))

    commands = ("load", "extract", "match", "match-all", "draw")
    of_load, of_extract, *of_others = (flags(fovea(c, "--help").stdout) for c in commands)
    manual = (DOCS / "cli.md").read_text() + (DOCS / "options.md").read_text()
    assert flags(manual) == of_extract.union(*of_others)
    assert of_load - of_extract <= flags((DOCS / "load-testing.md").read_text()) <= of_load
