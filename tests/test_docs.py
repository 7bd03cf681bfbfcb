"""Every ```python and ```sh block of a page is run, top to bottom, and so is every docstring example."""

import doctest
import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from shelflife.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = [path for path in sorted((ROOT / "src").rglob("*.py")) if ">>> " in path.read_text("utf-8")]
PLAIN_COMMAND = re.compile(r"shelflife [\w .,:=%#-]*")  # with nothing for a shell to expand


def examples(page):
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    # Blocks that set up the checkout are what runs these tests; the service has its own, on ports that they choose.
    elsewhere = re.compile(r"\buv |shelflife serve|curl ")
    return [
        (language, code) for language, code in blocks if language == "python" or not elsewhere.search(code)
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch, capfd):
    def in_shell(code):
        done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr

    def in_this_process(command):
        monkeypatch.setattr(sys, "argv", shlex.split(command, comments=True))
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0, capfd.readouterr().err

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "example"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif page.name == "README.md":
            in_shell(code)
        else:  # a new process spends seconds on its imports
            for line in code.replace("\\\n", "").splitlines():
                (in_this_process if PLAIN_COMMAND.fullmatch(line) else in_shell)(line)


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_examples_in_docstrings_run(source):
    module = importlib.import_module(".".join(source.relative_to(ROOT / "src").with_suffix("").parts))
    outcome = doctest.testmod(module)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
