"""Which files are database migrations, by the names that the usual tools give them."""

import re

_MIGRATION = re.compile(
    r"(.*/)?("
    r"(?i:[\w.-]*migrat(ions?|e)|alembic\w*/versions|db/changelog|sqitch/deploy)/.+\.(?i:py|rb|php|exs|go|rs|cs|java|kt"
    r"|[cm]?[jt]s|sql|cql|xml|ya?ml|json)"
    r"|drizzle/[^/]+\.sql|V\d[\d._]*__[^/]+\.sql|\d[^/]*\.up\.sql|\d{3,}[_-][^/]+\.sql"
    r")"
)
# Every tool orders migrations by a number, a time or a hash in their names, or keeps them as SQL.
_ORDERED = re.compile(r"(?i).*(migrat|changelog).*/[^/]*\d.*|.*/versions/(?!__init__)[^/]+|.*\.[sc]ql")
_ABOUT_THEM = re.compile(r"(.*/)?(tests?|spec|__tests__)/.*|.*(/test_[^/]*|[._](test|spec)\.\w+)")


def is_migration(path: str) -> bool:
    return bool(_MIGRATION.fullmatch(path) and _ORDERED.fullmatch(path) and not _ABOUT_THEM.fullmatch(path))
