"""Which of the videos found a run takes: `--include`, `--exclude` and `--shard`."""

import hashlib
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from kcfcli.core.errors import OptionError


@dataclass(frozen=True)
class Shard:
    """One of `count` shares of the videos. Shares 0 and `count` are the same."""

    index: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
        if not match or int(match[2]) < max(int(match[1]), 1):
            raise OptionError(f"--shard is {text!r}; give I/N with I from 1 to N, such as 3/10.")
        return cls(int(match[1]), int(match[2]))

    def holds(self, name: str) -> bool:
        """By the name alone, so that shards agree though videos arrive between their starts."""
        if self.count == 1:
            return True
        digest = hashlib.blake2b(name.encode(errors="surrogateescape"), digest_size=8).digest()
        return int.from_bytes(digest) % self.count == self.index % self.count


@dataclass(frozen=True)
class Selection:
    """Patterns that a video's name must match one of, if any, and none of; and a shard."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    shard: Shard = Shard()

    def wants(self, name: str) -> bool:
        """Whether the patterns let a video through, to this shard or another."""
        if self.include and not any(_matches(pattern, name) for pattern in self.include):
            return False
        return not any(_matches(pattern, name) for pattern in self.exclude)

    @property
    def suffixes(self) -> set[str]:
        """The suffixes that `include` spells out, which are videos' however unusual."""
        found = (re.search(r"\*(\.\w+)$", pattern) for pattern in self.include)
        return {match[1].lower() for match in found if match}


def _matches(pattern: str, name: str) -> bool:
    """Whether a pattern fits a run of a name's folders and file, in any case."""
    pattern = pattern.lower().replace("\\", "/").removeprefix("./").strip("/")
    name = name.lower()
    if "**" in pattern:
        return fnmatchcase(f"/{name}/", f"*/{pattern}/*".replace("/**/", "/*"))
    wanted, parts = pattern.split("/"), name.split("/")
    # Every video has the input folder's name first, so a lone word isn't tried against that.
    first = 1 if len(wanted) == 1 < len(parts) else 0
    return any(
        all(a == b or fnmatchcase(a, b) for a, b in zip(parts[start:], wanted, strict=False))
        for start in range(first, len(parts) - len(wanted) + 1)
    )
