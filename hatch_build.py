"""Puts compiled kernels into the wheel that `make wheel` builds. Any other build is plain Python."""

import os
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompiledKernels(BuildHookInterface):
    def initialize(self, kind, build_data):
        if kind != "standard" or not (folder := os.environ.get("STRUCTMARGIN_KERNELS")):
            return
        kernels = sorted(Path(folder).glob("*.kernel"))
        if not kernels:
            raise FileNotFoundError(f"{folder} holds no compiled kernels")
        build_data["force_include"].update({str(path): f"structmargin/native/compiled/{path.name}" for path in kernels})
        # The code calls into this Python and this Numba, and is loaded by this llvmlite.
        python = f"cp{sys.version_info.major}{sys.version_info.minor}"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"{python}-{python}{getattr(sys, 'abiflags', '')}-{platform}")
        build_data["dependencies"] += [f"{name}=={version(name)}" for name in ("numba", "llvmlite")]
