"""The decorators that compile kernels."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted([*_PACKAGE.glob("models/*.py"), *_PACKAGE.glob("tracking/*.py")])
_SOURCE_STAMP = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).digest()

_CALLED_BY_PYTHON: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_CALLED_BY_KERNELS: dict[str, Any] = _CALLED_BY_PYTHON | {
    "no_cpython_wrapper": True,
    "_nrt": False,
    "forceinline": True,
}


class _BesideSource(InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        pass


class _ReadOnlyFiles(CompileResultCacheImpl):
    _locator_classes = [_BesideSource]  # noqa: RUF012


class _Cache(FunctionCache):
    """numba checks only a kernel's own file, and would run old helpers after an upgrade."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._cache_file._source_stamp = _SOURCE_STAMP


class ReadOnlyCache(_Cache):
    """Loads the machine code that an install was built with. numba's own cache insists on writing."""

    _impl_class: Any = _ReadOnlyFiles

    def save_overload(self, sig: object, data: object) -> None:
        pass


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk if there is a place for it."""
    compiled = njit(**_CALLED_BY_PYTHON)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # None of numba's folders is writable.
        compiled._cache = ReadOnlyCache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It may not allocate, so it counts no references."""
    return cast(Function, njit(**_CALLED_BY_KERNELS)(function))


def shared(function: Function) -> Function:
    """A plain function that kernels may call too."""
    return register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function)


def summing_helper(function: Function) -> Function:
    """A helper whose sums may be reordered into vector instructions. NaN keeps its meaning."""
    return cast(Function, njit(fastmath={"reassoc", "nsz"}, **_CALLED_BY_KERNELS)(function))
