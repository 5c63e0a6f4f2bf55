"""Every python and sh block of the manual runs: a page's blocks in order, in one empty folder."""

import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import structmargin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITHOUT_TORCH = [page for page in PAGES if page.stem != "torch"]  # tests/torch runs that one
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script(blocks):
    """One Python program, so that the blocks share their names."""
    lines = ["import subprocess as _subprocess", "if __name__ == '__main__':"]
    for language, code in blocks:
        run = f"exec({code!r})" if language == "python" else f"_subprocess.run(['bash', '-euc', {code!r}], check=True)"
        lines.append(f"    {run}")
    return "\n".join(lines)


def runnable(page):
    return [block for block in BLOCK.findall(page.read_text(encoding="utf-8")) if block[0] in ("python", "sh")]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in WITHOUT_TORCH if runnable(page)], ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, tmp_path):
    (tmp_path / "_page.py").write_text(script(runnable(page)), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "MPLBACKEND": "Agg"}
    options = {"cwd": tmp_path, "env": environment, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "_page.py"], **options)
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_block_names_its_language_and_each_link_leads_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert {language for language, _ in BLOCK.findall(text)} <= {"python", "sh", "text"}
    links = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", text))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in structmargin.__all__ if not re.search(rf"\b{name}\b", reference)] == []


def test_the_code_that_the_derivation_names_exists():
    page = (ROOT / "docs/solver.md").read_text(encoding="utf-8")
    names = re.findall(r"`((?:dual|solvers|objective|problem)\.[\w.]+)`", page)
    assert len(names) > 20
    for name in names:
        assert callable(pkgutil.resolve_name(f"structmargin.engine.{name}")), name
