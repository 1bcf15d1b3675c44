"""Keeps compiled kernels on disk, for as long as nothing that went into them changes."""

import contextlib
import functools
import getpass
import hashlib
import logging
import os
import pickle
import re
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from llvmlite import binding, ir
from numba.core import caching
from numba.core.runtime import rtsys

from kcfcli.core.lanes.bounds import CHECK_BOUNDS
from kcfcli.core.lanes.vector import WIDTH

logger = logging.getLogger(__name__)

_OPTIMISATION = int(vars(numba.config)["OPT"])
_CHECKSUM_BYTES = 4
# Parsing each module in full would add a tenth of a second to start-up.
_IMPORT = re.compile(rb"\n *(?:from ([\w.]+) )?import (\([^)]*|.*)")


def cached(dispatcher: Any) -> Any:
    """Make a numba dispatcher load what it compiled in earlier runs."""
    try:
        dispatcher._cache = _Cache(dispatcher.py_func)
    except RuntimeError:
        _say_once(
            "Compiling kernels in every run, as no folder can keep them; set NUMBA_CACHE_DIR."
        )
    return dispatcher


@functools.cache
def _say_once(message: str) -> None:
    logger.info(message)


@functools.cache
def _source_digest(module: str, file: str) -> bytes:
    """Digest a module and those of its project that it imports, directly or not.

    A kernel's steps and constants can come from any of them, and numba watches only its own file.
    """
    depth = module.count(".") + (Path(file).stem == "__init__")
    roots = str(Path(file).parents[depth]), str(Path(__file__).parents[__name__.count(".")])
    digests, waiting = {}, [file]
    while waiting:
        if (source := waiting.pop()) not in digests:
            digests[source], imported = _read_module(source, module.partition(".")[0], roots)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).digest()


@functools.cache
def _read_module(file: str, package: str, roots: tuple[str, str]) -> tuple[bytes, list[str]]:
    """Return a module's digest, and the files that it imports from its package or from ours."""
    source, names = Path(file).read_bytes(), []
    for parent, members in _IMPORT.findall(b"\n" + source):
        prefix = f"{parent.decode()}." if parent else ""
        words = re.findall(r"[\w.]+", members.decode())
        names += [parent.decode(), *(prefix + word for word in words)]
    own = [name for name in names if name.partition(".")[0] in (package, "kcfcli")]
    files = [found for name in own if (found := _find_module(name, roots))]
    return hashlib.sha256(source).digest(), files


@functools.cache
def _find_module(name: str, roots: tuple[str, str]) -> str | None:
    stems = (f"{root}{os.sep}{name.replace('.', os.sep)}" for root in roots)
    files = (stem + ending for stem in stems for ending in (".py", f"{os.sep}__init__.py"))
    return next(filter(os.path.isfile, files), None)


class _TemporaryLocator(caching.UserWideCacheLocator):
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
    _locator_classes = [  # noqa: RUF012
        caching.UserProvidedCacheLocator,  # NUMBA_CACHE_DIR
        caching.InTreeCacheLocator,  # the package's own `__pycache__`
        caching.UserWideCacheLocator,
        _TemporaryLocator,
    ]

    def reduce(self, compiled: Any) -> Any:
        """Keep the machine code, but not the bitcode that numba adds for linking into callers.

        Parsing that would be a tenth of start-up. Loading needs only the entry point's name in it.
        """
        (name, kind, (code, _)), *rest = super().reduce(compiled)
        stub, entry = ir.Module(), compiled.fndesc.llvm_cpython_wrapper_name
        function = ir.Function(stub, ir.FunctionType(ir.VoidType(), []), entry)
        ir.IRBuilder(function.append_basic_block()).ret_void()
        return (name, kind, (code, binding.parse_assembly(str(stub)).as_bitcode())), *rest

    def rebuild(self, target_context: Any, payload: Any) -> Any:
        (_, _, (code, _)), *_ = payload
        if b"NRT_" in code:  # Numba's allocator is slow to set up, and kernels seldom name it.
            rtsys.initialize(target_context)
        return super().rebuild(target_context, payload)


class _CacheFiles(caching.IndexDataCacheFile):
    """Files named by what they hold, each of which starts with a checksum.

    Numba numbers them through an index, and two processes that compile at once can cross the
    numbers. Batch workers and cluster shards do compile at once.
    """

    def save(self, key: Any, data: Any) -> None:
        name, content = self._name(key), self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(_checksum(name, content) + content)

    def load(self, key: Any) -> Any:
        """Return the entry, or None if it must be made again. Damaged machine code would crash."""
        name = self._name(key)
        try:
            stored = Path(self._data_path(name)).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return pickle.loads(content) if checksum == _checksum(name, content) else None

    def _name(self, key: Any) -> str:
        # Numba's key holds the argument types and the processor that it compiles for.
        build = numba.__version__, llvmlite.__version__, _OPTIMISATION, WIDTH, CHECK_BOUNDS
        digest = hashlib.sha256(repr((build, self._source_stamp, key)).encode())
        return f"{Path(self._index_name).stem}.{digest.hexdigest()[:20]}.nbc"


def _checksum(name: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(os.fsencode(name))).to_bytes(_CHECKSUM_BYTES)


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _source_digest(function.__module__, function.__code__.co_filename)
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import its whole compiler, which takes as long as the rest of start-up.
        compiled = self._load_overload(sig, target_context)
        if compiled is None:
            _say_once("Compiling kernels for this processor; later runs start at once.")
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # A full disk costs the next run a compile, no more.
            super().save_overload(sig, data)
