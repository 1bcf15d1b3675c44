"""Errors that a user can act on. Each message names the file, the cause and the remedy."""


class KcfError(Exception):
    """An input or output that can't be used. The command exits with status 1."""


class OptionError(KcfError, ValueError):
    """An option that is malformed, impossible or past a limit. The command exits with status 2."""


def unreadable(path: object, error: OSError, remedy: str = "") -> KcfError:
    """Return the error for an input that the system won't open."""
    return KcfError(f"Can't read {path}: {error.strerror}. {remedy}".rstrip())


def describe(error: BaseException) -> str:
    """Return the line that a user sees for an error."""
    if isinstance(error, KcfError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Try fewer --threads or -j, or a smaller --max-side."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"Unexpected {type(error).__name__}: {error}. Add --debug for the traceback."
