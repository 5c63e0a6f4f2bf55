"""The cache of compiled kernels, on a tiny package of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from structmargin.native import targets

CALLER = """
from structmargin.native.jit import no_alloc_kernel
from .constants import FACTOR
from .inner import value

@no_alloc_kernel
def product():
    return FACTOR * value()
"""
CALLEE = """
from structmargin.native.jit import force_inline

@force_inline
def value():
    return {}
"""
PROGRAM = "from some.outer import product; print(product(), 'loaded' if product.stats.cache_hits else 'compiled')"


class Package:
    def __init__(self, root):
        self.source, self.cache = root / "source", root / "cache"
        (self.source / "some").mkdir(parents=True)
        self.write(__init__="", outer=CALLER, inner=CALLEE.format(1), constants="FACTOR = 2")

    def write(self, **modules):
        for name, text in modules.items():
            (self.source / f"some/{name}.py").write_text(text)

    def start(self, program=PROGRAM, **settings):
        path = os.pathsep.join([str(self.source), *sys.path])
        settings = {**os.environ, "NUMBA_CACHE_DIR": str(self.cache), **settings, "PYTHONPATH": path}
        return subprocess.Popen([sys.executable, "-B", "-c", program], env=settings, stdout=subprocess.PIPE, text=True)

    def run(self, *arguments, **settings):
        return self.start(*arguments, **settings).communicate()[0].strip()

    def files(self):
        return sorted(path for path in self.cache.rglob("*") if path.is_file() and "runtime" not in path.name)


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def test_a_change_in_another_file_compiles_a_kernel_anew(package):
    assert [package.run(), package.run()] == ["2 compiled", "2 loaded"]
    package.write(inner=CALLEE.format(10))
    assert package.run() == "20 compiled"
    package.write(constants="FACTOR = 3")
    assert package.run() == "30 compiled"


def test_a_damaged_file_is_replaced(package):
    package.run()
    (path,) = package.files()
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:-20], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]):
        path.write_bytes(damaged)
        assert package.run() == "2 compiled"
    assert package.run() == "2 loaded"


def test_a_cache_that_cannot_be_written_is_done_without(package):
    pytest.importorskip("resource")
    assert (
        package.run(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); {PROGRAM}") == "2 compiled"
    )
    assert package.files() == []
    assert package.run(NUMBA_CACHE_DIR=str(package.source / "some/inner.py")) == "2 compiled"


def test_a_cache_serves_a_copy_and_a_zip_file(package, tmp_path):
    package.run()
    package.cache = Path(shutil.copytree(package.cache, tmp_path / "other", copy_function=shutil.copyfile))
    package.source = shutil.make_archive(str(tmp_path / "library"), "zip", package.source)
    assert package.run() == "2 loaded"


def test_code_is_loaded_only_where_it_runs(package):
    older = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assert package.run() == "2 compiled"
    assert package.run(**older) == "2 compiled"
    shutil.rmtree(package.cache)
    portable = {name: value for name, value in targets.portable_environment().items() if name.startswith("NUMBA_CPU")}
    assert package.run(**portable) == "2 compiled"
    assert package.run() == "2 loaded"
    assert package.run(f"import numba; numba.__version__ += '.1'; {PROGRAM}") == "2 compiled"
    assert package.run(NUMBA_OPT="2") == "2 compiled"


def test_portable_code_needs_every_feature_of_its_level():
    flags = targets._v3_flags()
    assert targets.loadable_targets("x86-64-v3", flags) == ["x86-64-v3", "generic"]
    assert targets.loadable_targets("znver5", f"{flags},+avx512f")[1:] == ["x86-64-v3", "generic"]
    assert targets.loadable_targets("ivybridge", flags.replace("+avx2", "-avx2"))[1:] == ["generic"]
    assert targets.loadable_targets("znver5", flags)[0] != targets.loadable_targets("znver5", f"{flags},+avx512f")[0]


@pytest.mark.skipif(sys.platform == "win32", reason="there is no lock on Windows")
def test_processes_that_start_together_compile_once(package):
    processes = [package.start() for _ in range(3)]
    assert sorted(each.communicate()[0].strip() for each in processes) == ["2 compiled", "2 loaded", "2 loaded"]
    assert len(package.files()) == 1


def test_python_can_call_a_function_that_was_compiled_only_for_other_kernels(package):
    assert package.run("from some.inner import value; print(value())") == "1"
