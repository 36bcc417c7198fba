"""Which files hold translations, and in which language, by the names that the usual frameworks give them."""

import re
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

_CODE = r"(?P<language>[a-z]{2,3}(?:[_@-][A-Za-z0-9]{2,8}){0,2})"
_FOLDER = r"(?:.*/)?(?:_?locales?|langs?|languages|i18n|l10n|intl|translations?|messages)/(?:.*?/)??"
_DATA = r"\.(?:json|ya?ml|php|properties|xlf|xliff)"
_GETTEXT = r"\.(?:po|pot|mo)"
_PLACES = tuple(
    map(re.compile, (
        rf"{_FOLDER}{_CODE}/.+(?:{_DATA}|{_GETTEXT})",
        rf"{_FOLDER}(?:[^/]+[._])??{_CODE}{_DATA}",
        rf"(?:.*/)?(?:[^/]+[._-])??{_CODE}{_GETTEXT}",
        rf"(?:.*/)?\w*(?:[Mm]essages|[Ll]abels|[Bb]undle)_{_CODE}\.properties",
    ))
)  # fmt: skip
_WITHOUT_LANGUAGE = re.compile(rf".+{_GETTEXT}|(.*/)?\w*([Mm]essages|[Ll]abels|[Bb]undle)\.properties")


class CatalogName(NamedTuple):
    """A path, split at its language. The same file in another language differs only in that."""

    before: str
    language: str
    after: str

    @property
    def locale(self) -> Locale | None:
        return _locale(self.language)

    @property
    def is_english(self) -> bool:
        """A file without a language counts, since it holds the texts that the others translate."""
        return re.split("[_@-]", self.language)[0] in ("en", "")


def catalog_name(path: str) -> CatalogName | None:
    """None if the path is not that of a translation file."""
    for place in _PLACES:
        if (found := place.fullmatch(path)) and _locale(found["language"]):
            return CatalogName(path[: found.start("language")], found["language"], path[found.end("language") :])
    stem, _, suffix = path.rpartition(".")
    return CatalogName(f"{stem}_", "", f".{suffix}") if _WITHOUT_LANGUAGE.fullmatch(path) else None


def _locale(language: str) -> Locale | None:
    try:
        return Locale(re.split("[_@-]", language)[0]) if language else None
    except (UnknownLocaleError, ValueError):
        return None
