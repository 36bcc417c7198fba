"""What a lock file says."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Locked(NamedTuple):
    """One version of one package in a lock file."""

    name: str
    version: str  # Empty for a folder of the product's own.
    source: str = ""  # Where it comes from. Empty for the registry that the package manager is configured for.
    in_registry: bool = True  # False for a repository, a folder, an archive's address or an alias.
    checksums: frozenset[str] = frozenset()
    addresses: frozenset[str] = frozenset()  # Of its files, unless those follow from its source, name and version.
    runs_code: bool = False  # Whether the lock file says that installing it runs its code.
    terms: str = ""  # What else the file says of it that a version never changes, such as what it depends on.
    indirect: bool = False  # False too where the lock file does not say.


class Lock(NamedTuple):
    """`settings` is whatever else in the file decides what is installed. `checksums` are those of other files."""

    packages: Sequence[Locked] = ()
    settings: object = None
    checksums: Mapping[str, str] = {}
    # Whether its tool resolves without running code, and its registry confirms a release's date, files and install
    # script. A rule needs all of that.
    can_be_vetted: bool = False


def checksums(*values: object) -> frozenset[str]:
    """The words of those values that are set. One field may hold several checksums."""
    return frozenset(word for value in values if value for word in str(value).split())
