"""The decorators that compile our kernels with numba, and the cache that keeps the result."""

import contextlib
import functools
import getpass
import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, compiler_machinery, lowering, typed_passes
from numba.core.runtime import rtsys

logger = logging.getLogger(__name__)

_CORE = Path(__file__).parent


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point that releases the GIL and works only in the arrays it is given."""
    return _cached(_compile(function, nogil=True, _nrt=False))


def inline(function: Callable[..., Any]) -> Any:
    """Compile a step into each kernel that calls it. Python can't call it."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, _nrt=False)


def subroutine(function: Callable[..., Any]) -> Any:
    """Like `inline`, for a long step: one copy serves all callers, which compiles sooner."""
    return _compile(function, forceinline=False, no_cpython_wrapper=True, _nrt=False)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # NumPy's error model drops the zero test from every division.
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(function, pipeline_class=_Compiler, **options)


class _AlignedLower(lowering.Lower):
    """Aligns the stack, or spilled vectors straddle cache lines and pages in some runs."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.alignstack = 64
        self.function.attributes.add("nounwind")  # llvmlite passes over a set with no member.


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _AlignedLowering(typed_passes.NativeLowering):
    _name = "aligned_lowering"
    lowering_class = _AlignedLower


class _Compiler(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_AlignedLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


def _cached(dispatcher: Any) -> Any:
    try:
        dispatcher._cache = _Cache(dispatcher.py_func)
    except RuntimeError:
        _say_once(
            "Compiling kernels in every run, as no folder can keep them; set NUMBA_CACHE_DIR."
        )
    return dispatcher


@functools.cache
def _source_digest(folder: Path) -> bytes:
    sources = [Path(__file__), *sorted(_CORE.glob("lanes/*.py")), *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


@functools.cache
def _say_once(message: str) -> None:
    logger.info(message)


class _FolderStamp:
    """Numba watches only a kernel's own file, though its steps may come from the files beside."""

    _py_file: str

    def get_source_stamp(self) -> bytes:
        return _source_digest(Path(self._py_file).parent)


class _ChosenLocator(_FolderStamp, caching.UserProvidedCacheLocator):
    """The folder that NUMBA_CACHE_DIR names."""


class _PackageLocator(_FolderStamp, caching.InTreeCacheLocator):
    """The package's own `__pycache__`."""


class _HomeLocator(_FolderStamp, caching.UserWideCacheLocator):
    """The user's cache folder."""


class _TemporaryLocator(_HomeLocator):
    """A private temporary folder, for a read-only install with no writable home."""

    def get_cache_path(self) -> str:
        return str(self._root() / self.get_suitable_cache_subpath(self._py_file))

    def ensure_cache_path(self) -> None:
        root = self._root()
        root.mkdir(mode=0o700, exist_ok=True)
        status = root.lstat()
        # The cache holds code that we run, so nobody else may be able to write to it.
        if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o077):
            raise PermissionError(root)
        super().ensure_cache_path()

    @staticmethod
    def _root() -> Path:
        user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
        return Path(tempfile.gettempdir()) / f"kcf-kernels-{user}"


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = [_ChosenLocator, _PackageLocator, _HomeLocator, _TemporaryLocator]  # noqa: RUF012


class _CacheFiles(caching.IndexDataCacheFile):
    """Files named by what they hold.

    Numba numbers them through an index, and two processes that compile at once can cross the
    numbers. Batch workers and cluster shards do compile at once.
    """

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name(key), data)

    def load(self, key: Any) -> Any:
        try:
            return self._load_data(self._name(key))
        except FileNotFoundError:
            return None

    def _name(self, key: Any) -> str:
        digest = hashlib.sha256(repr((numba.__version__, self._source_stamp, key)).encode())
        return f"{Path(self._index_name).stem}.{digest.hexdigest()[:20]}.nbc"


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import its whole compiler, which takes as long as the rest of start-up.
        rtsys.initialize(target_context)
        compiled = self._load_overload(sig, target_context)
        if compiled is None:
            _say_once("Compiling kernels for this processor; later runs start at once.")
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs the next run a compile, no more.
            super().save_overload(sig, data)
