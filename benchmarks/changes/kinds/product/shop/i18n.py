"""Translations and number formats."""
import json
from functools import cache

from shop.db import ROOT

LANGUAGES = ("en", "de", "fr")


@cache
def messages(lang):
    return json.loads((ROOT / "locales" / f"{lang}.json").read_text(encoding="utf-8"))


def translate(lang, key, **values):
    text = messages(lang).get(key) or messages("en")[key]
    return text.format(**values)


def money(cents, lang):
    amount = f"{cents // 100}.{cents % 100:02d}"
    if lang == "en":
        return f"€{amount}"
    return amount.replace(".", ",") + " €"
