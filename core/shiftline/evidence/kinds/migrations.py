"""Which files are database migrations, by the names that the usual tools give them."""

import re

from shiftline.ecosystems import any_of
from shiftline.repo.mirror import Mirror

_MIGRATION = re.compile(
    r"(.*/)?((?i:([\w.-]*migrat(ions?|e)|sqitch/deploy)/.+\.(py|rb|php|exs|go|rs|cs|java|kt|[cm]?[jt]s|sql|cql|xml"
    r"|ya?ml|json))|\d[^/]*\.up\.sql|\d{3,}[_-][^/]+\.sql"
    rf"|{any_of(lambda ecosystem: ecosystem.files.migrations)})"
)
# Every tool orders migrations by a number, a time or a hash in their names, or keeps them as SQL.
_ORDERED = re.compile(r"(?i).*(migrat|changelog).*/[^/]*\d.*|.*/versions/(?!__init__)[^/]+|.*\.[sc]ql")
_ABOUT_THEM = re.compile(r"(.*/)?(tests?|spec|__tests__)/.*|.*(/test_[^/]*|[._](test|spec)\.\w+)")


def is_migration(path: str) -> bool:
    return bool(_MIGRATION.fullmatch(path) and _ORDERED.fullmatch(path) and not _ABOUT_THEM.fullmatch(path))


def deleted_migrations(mirror: Mirror, before: str, after: str) -> list[str]:
    """The migrations that one commit or tree has and a later one lacks, sorted."""
    return sorted(filter(is_migration, mirror.listing(before).keys() - mirror.listing(after).keys()))
