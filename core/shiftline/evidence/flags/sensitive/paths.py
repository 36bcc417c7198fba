"""The files that are sensitive as a whole: by their names, and as `init` proposes them for `evidence.sensitive`."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from shiftline.config.globs import escape_glob, matcher
from shiftline.ecosystems import ecosystem_of, every
from shiftline.evidence.flags.sensitive.signs import Sign, is_page, names_in, sign_of_name
from shiftline.evidence.flags.sensitive.words import concern_of, words_of
from shiftline.evidence.kinds.translations.names import catalog_name

_GRANTS = matcher(
    ["CODEOWNERS", "authorized_keys", "sudoers*", ".htaccess", ".htpasswd", "pg_hba.conf", "iam", "iam.*"]
)
_SCANNERS = matcher([
    ".semgrepignore", ".semgrep*", ".snyk", ".trivyignore*", ".gitleaks*", ".secrets.baseline", "osv-scanner.toml",
    ".grype.y*ml", "**/.github/codeql/", *every(lambda ecosystem: ecosystem.risks.files),
])  # fmt: skip
# These names are sensitive in most applications, and mean something else in a few. So they are only proposed.
_LIKELY = re.compile(
    r"\b(polic(y|ies)|abilit(y|ies)|guards?|middlewares?|roles?|sessions?|tokens?|sign ?up"
    r"|registrations?|invit(e|ation)s?|webhooks?|checkout|subscriptions?|carts?|crypto|privacy|attack|voters?)\b"
)
_NOT_THE_PRODUCTS = re.compile(
    r"(.*/)?(node_modules|vendor|third_party|dist|docs?|examples?|e2e|\w*migrat\w+|mocks?)/.*|.*\.(min|d)\.\w+"
)
# A file is proposed for its content if this many lines, and this share of them, have this many sensitive names.
_LEAST_LINES, _LEAST_SHARE, _LEAST_NAMES = 6, 0.12, 4
_MOST_PATTERNS = 60


def sign_of_file(path: str) -> Sign | None:
    """The sign of a file that grants access or steers a security scanner, whatever it holds."""
    name = PurePosixPath(path).name
    if _SCANNERS.match_file(path):
        return Sign("security", "it can silence security warnings", name)
    return Sign("access", "who may do what", name) if _GRANTS.match_file(path) else None


def sign_of_path(path: str, folder: str = "") -> Sign | None:
    """The sign of a file's name or folders. The product's own `folder` says nothing, as it holds every file."""
    parts = path.removeprefix(f"{folder}/").split("/")
    return next(filter(None, map(sign_of_name, reversed(parts))), None)


def may_be_proposed(path: str) -> bool:
    only_shows = is_page(path) or catalog_name(path)
    return bool(ecosystem_of(path).code.suffixes) and not (only_shows or _NOT_THE_PRODUCTS.fullmatch(path))


def proposed_paths(texts: Mapping[str, str], root: str = "") -> list[str]:
    """Patterns for the sensitive ones among these source files. `root` is the product's folder."""
    texts = {path.removeprefix(f"{root}/"): text for path, text in texts.items()}
    prefix = escape_glob(f"/{root}/" if root else "/")
    weights = {path: weight for path, text in texts.items() if (weight := _weight(path, text))}
    inside, chosen = (Counter(folder for path in paths for folder in _folders(path)) for paths in (texts, weights))
    namesakes = Counter(PurePosixPath(path).name for path in weights)
    patterns: Counter[str] = Counter()
    for path, weight in weights.items():
        whole = (folder for folder in _folders(path) if _has_telling_name(folder) and chosen[folder] == inside[folder])
        name = PurePosixPath(path).name
        if folder := next(whole, None):
            patterns[f"{prefix}{escape_glob(folder)}/"] += weight
        elif namesakes[name] > 1 and _has_telling_name(name):
            patterns[f"{prefix}**/{escape_glob(name)}"] += weight
        else:
            patterns[prefix + escape_glob(path)] += weight
    return sorted(pattern for pattern, _ in patterns.most_common(_MOST_PATTERNS))


def _weight(path: str, text: str) -> int:
    """How many of its lines are sensitive, or 0 if the file as a whole is not. A telling name counts as several."""
    lines = [line for line in text.split("\n") if re.match(r"\s*(?!#|/[/*]|\*)\S", line)]
    names = [found for line in lines if (found := list(filter(_protects, names_in(line[:500]))))]
    marked, different = len(names), len({name for found in names for name in found})
    if any(map(_has_telling_name, [path, *_folders(path)])):
        return marked + _LEAST_LINES
    return marked if different >= _LEAST_NAMES and marked >= max(_LEAST_LINES, _LEAST_SHARE * len(lines)) else 0


def _protects(name: str) -> bool:
    """Money is left out, since most of a shop's files name it, and a change to those lines is flagged anyway."""
    return concern_of(name) in ("access", "security")


def _has_telling_name(path: str) -> bool:
    name = PurePosixPath(path).name
    return bool(concern_of(name) or _LIKELY.search(words_of(name)))


def _folders(path: str) -> Iterator[str]:
    """The folders that hold a path, the outermost first."""
    return map(str, reversed(PurePosixPath(path).parents[:-1]))
