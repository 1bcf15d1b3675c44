"""Errors that a user can act on. Each message names the file, the cause and the remedy."""


class KcfError(Exception):
    """An input or output that can't be used. The command exits with status 1."""


class OptionError(KcfError, ValueError):
    """An option that is malformed, impossible or past a limit. The command exits with status 2."""
