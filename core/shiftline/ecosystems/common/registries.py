"""What a registry says of a package, and how a package manager is asked for that."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from shiftline.ecosystems.common.locks import Locked

# The files that a script wrote into the folder `$ANSWER`, by name.
Answer = Mapping[str, bytes]


class Release(NamedTuple):
    """One version of a package. An empty field was not found out."""

    published: str = ""  # When its newest file was added, in ISO 8601.
    withdrawn: bool = False
    checksums: frozenset[str] = frozenset()
    addresses: frozenset[str] = frozenset()
    sources: frozenset[str] = frozenset()  # The registries that have it.
    runs_code: bool | None = None  # Whether installing it runs its code.
    built: frozenset[str] = frozenset()  # The checksums of the files that need no build here, where others would.


class Registry(NamedTuple):
    """Shell scripts that ask a package manager, and readers of their answers. They run no package's code."""

    # It is given the package, whose version is empty if only the list of versions is wanted, and the set-up command.
    ask: Callable[[Locked, str], str]
    read: Callable[[Answer], Mapping[str, Release]]  # By version.


class DryRun(NamedTuple):
    """For a lock file that may leave packages out: how to learn all that installing it would bring."""

    ask: Callable[[str, str], str]  # It is given the file's name and the set-up command.
    read: Callable[[Answer], list[Locked]]
