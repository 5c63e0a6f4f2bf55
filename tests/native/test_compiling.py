import os
import shutil
import subprocess
import sys

CALLER = """
from structmargin.native.jit import no_alloc_kernel
from .inner import value

@no_alloc_kernel
def twice():
    return 2 * value()
"""
CALLEE = """
from structmargin.native.jit import force_inline

@force_inline
def value():
    return {}
"""
PROGRAM = "from some.outer import twice; print(twice(), sum(twice.stats.cache_hits.values()))"


def test_a_cached_kernel_is_compiled_anew_when_a_callee_in_another_file_changes_or_its_cache_is_damaged(tmp_path):
    (folder := tmp_path / "some").mkdir()
    (folder / "outer.py").write_text(CALLER)

    def result_and_hits():
        return subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True).split()

    (folder / "inner.py").write_text(CALLEE.format(1))
    assert [result_and_hits(), result_and_hits()] == [["2", "0"], ["2", "1"]]
    (folder / "inner.py").write_text(CALLEE.format(10))
    assert result_and_hits() == ["20", "0"]
    (index,) = folder.glob("__pycache__/outer.*.nbi")
    index.write_bytes(index.read_bytes()[:-20])
    assert [result_and_hits(), result_and_hits()] == [["20", "0"], ["20", "1"]]


def test_python_can_call_a_function_that_was_compiled_only_for_other_kernels(tmp_path):
    (tmp_path / "inner.py").write_text(CALLEE.format(7))
    assert (
        subprocess.check_output([sys.executable, "-c", "from inner import value; print(value())"], cwd=tmp_path)
        == b"7\n"
    )


def test_kernels_run_from_a_zip_file(tmp_path):
    (folder := tmp_path / "source/some").mkdir(parents=True)
    for name, text in (("__init__", ""), ("outer", CALLER), ("inner", CALLEE.format(4))):
        (folder / f"{name}.py").write_text(text)
    archive = shutil.make_archive(str(tmp_path / "library"), "zip", folder.parent)
    settings = os.environ | {"PYTHONPATH": os.pathsep.join([archive, *sys.path]), "XDG_CACHE_HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], env=settings, text=True).split()[0] == "8"
