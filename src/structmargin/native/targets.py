"""The processors that compiled code is made for, and which of that code a process may load."""

import os
import zlib
from functools import cache

from llvmlite import binding

# The x86-64-v3 level of the psABI: AVX2 and FMA, which nearly all x86 processors since 2015 have. LLVM's names.
_V3 = "x86-64-v3"
_V3_FEATURES = (
    "avx avx2 bmi bmi2 cmov cx16 cx8 f16c fma fxsr lzcnt mmx movbe popcnt sahf sse sse2 sse3 sse4.1 sse4.2 ssse3 xsave"
)
_GENERIC = "generic"  # what every processor of an architecture runs


def loadable_targets(processor: str, features: str) -> list[str]:
    """The names of the targets whose code a process may load, if Numba compiles for this processor and these features.

    The first name is that of the process's own code. `features` is in LLVM's form, such as "+avx2,-avx512f".
    """
    if (processor, features) in ((_V3, _v3_flags()), (_GENERIC, "")):
        own = processor
    else:
        own = f"{zlib.crc32(f'{processor} {features}'.encode()):08x}"
    has_v3 = set(_v3_flags().split(",")) <= set(features.split(","))
    return list(dict.fromkeys([own, *([_V3] if has_v3 else []), _GENERIC]))


@cache
def portable_target() -> str:
    """The fastest target that this processor runs and that the rest of its family runs too."""
    return _V3 if _V3 in loadable_targets("", binding.get_host_cpu_features().flatten()) else _GENERIC


def portable_environment() -> dict[str, str]:
    """The environment for a process that compiles for `portable_target`. A processor that the user has named stays."""
    if "NUMBA_CPU_NAME" in os.environ or "NUMBA_CPU_FEATURES" in os.environ:
        return dict(os.environ)
    features = _v3_flags() if portable_target() == _V3 else ""
    return {**os.environ, "NUMBA_CPU_NAME": portable_target(), "NUMBA_CPU_FEATURES": features}


def _v3_flags() -> str:
    return ",".join(f"+{name}" for name in _V3_FEATURES.split())
