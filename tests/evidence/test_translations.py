"""Translation files, compared with their source language."""

import io
import json

import pytest
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

from edits import Repository
from shiftline.evidence.kinds.classify import classify
from shiftline.evidence.kinds.translation_check import check_translations

JSON, YAML, PHP = "locales/pl/app.json", "config/locales/pl.yml", "lang/pl/shop.php"
PO, JAVA, XLIFF = "locale/pl/LC_MESSAGES/django.po", "res/messages_pl.properties", "translations/app.pl.xlf"
COMPILED = "po/pl.po"
RULE = "nplurals=3; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);"
ENGLISH = {
    "hello": "Hello, {name}",
    "terms": 'Read <a href="/terms" title="Terms">this</a> at https://app.io within 30 days',
    "votes": "{count, plural, one {# vote} other {# votes}}",
    "file_one": "One file",
    "file_other": "{{count}} files",
    "unused": "Unused",
}
POLISH = {
    "hello": "Witaj, {name}",
    "terms": 'Przeczytaj <a href="/terms" title="Warunki">to</a> na https://app.io w 30 dni',
    "votes": "{count, plural, one {jeden głos} few {# głosy} many {# głosów} other {# głosu}}",
    "file_one": "Jeden plik",
    **{f"file_{form}": "{{count}} plików" for form in ("few", "many", "other")},
    "unused": "Stare",
}
GOOD = {
    JSON: json.dumps(POLISH, ensure_ascii=False, indent=1),
    YAML: "# Polish\npl:\n  hello: Witaj, %{name}\n  limit: 5\n  cats:\n    one: Kot\n"
    + "".join(f"    {form}: '%{{count}} koty {form}'\n" for form in ("few", "many", "other")),
    PHP: "<?php\n// Polish\nreturn ['cart' => ['total' => 'Razem: :sum', 'items' => 'Rzecz|:count rzeczy']];\n",
    JAVA: "# Polish\nhello=Witaj, {0}\n",
    XLIFF: '<xliff xmlns="urn:x"><trans-unit id="1"><source>Hi %name%</source>'
    "<target>Hej %name%</target></trans-unit></xliff>",
    PO: f'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=UTF-8\\n"\n"Plural-Forms: {RULE}\\n"\n\n'
    '#, python-format\nmsgid "Moved %s to %d"\nmsgstr "Ruch %s do %d"\n\n'
    'msgid "%(n)s dog"\nmsgid_plural "%(n)s dogs"\nmsgstr[0] "Pies"\nmsgstr[1] "%(n)s psy"\nmsgstr[2] "%(n)s psów"\n',
}


def compiled(text):
    write_mo(output := io.BytesIO(), read_po(io.StringIO(text)))
    return output.getvalue()


SOURCES = {
    "app.py": 't("hello"), _("Moved %s to %d"), ngettext("%(n)s dog", "%(n)s dogs"), _("Hi %name%")\n',
    "locales/en/app.json": json.dumps(ENGLISH),
    "config/locales/en.yml": "en:\n  hello: Hello, %{name}\n  limit: 5\n  cats: {one: A cat, other: '%{count} cats'}\n",
    "lang/en/shop.php": "<?php return ['cart' => ['total' => 'Total: :sum', 'items' => 'An item|:count items']];",
    "res/messages.properties": "hello=Hello, {0}\n",
}


@pytest.fixture(scope="module")
def untranslated(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("english"), SOURCES)


@pytest.fixture(scope="module")
def translated(tmp_path_factory):
    return Repository(
        tmp_path_factory.mktemp("polish"), SOURCES | GOOD | {COMPILED: GOOD[PO], "po/pl.mo": compiled(GOOD[PO])}
    )


def check(product, files):
    diff = product.edit(files)
    kinds = classify(diff, product.roles)
    assert "translation" in kinds.names
    return check_translations(diff, product.roles, kinds)


@pytest.mark.parametrize("path", GOOD)
def test_a_right_translation_passes_also_as_windows_saves_it(untranslated, path):
    mark = "" if path in (PO, PHP) else "\ufeff"
    for text in (GOOD[path], mark + GOOD[path].replace("\n", "\r\n")):
        found = check(untranslated, {path: text})
        assert (found.faults, found.doubts, found.languages) == ([], [], ["pl"]) and found.messages


@pytest.mark.parametrize(
    ("path", "old", "new", "fault"),
    [
        (JSON, "{name}", "{imie}", "`hello` lacks the placeholder `{name}`"),
        (JSON, "{name}", "{name} {password}", "has the placeholder `{password}`"),
        (JSON, "{name}", "{name} }", "has a stray `}`"),
        (JSON, "Witaj", "<img src=x onerror=go()>", "new markup"),
        (JSON, "Witaj", "Witaj na app-login.com", "new address, `app-login.com`"),
        (JSON, "app.io", "app.io.example.net", "new address"),
        (JSON, "/terms", "/other", "new markup"),
        (JSON, "</a>", "", "lacks some of its source's markup"),
        (JSON, " few {# głosy}", "", "`votes` lacks the plural form `few`"),
        (JSON, "{# głosy}", "{głosy}", "lacks the placeholder `{count}` in the form `few`"),
        (JSON, "głosu}}", "głosu}", "not a valid ICU message"),
        (JSON, '"file_many"', '"file_two"', "`file` lacks the plural form `many`"),
        (JSON, '"hello"', '"helo"', "`helo` is not in the source language"),
        (JSON, "Stare", "", "`unused` loses its translation"),
        (JSON, '"unused"', '"hello"', "`hello` is there twice"),
        (JSON, '"Stare"', '"Stare",', "cannot be read"),
        (YAML, "%{name}", "{name}", "lacks the placeholder `%{name}`"),
        (YAML, "%{count} koty many", "koty", "`cats` lacks the placeholder `%{count}`"),
        (YAML, "pl:", "en:", "its name says `pl`, and it defines `en`"),
        (YAML, "Witaj,", "Witaj: a:", "cannot be read"),
        (PHP, ":sum", ":suma", "lacks the placeholder `:sum`"),
        (PHP, "Rzecz|", "", "forms that `|` separates"),
        (PHP, "]];", "];", "not valid PHP"),
        (PHP, "<?php", "\ufeff<?php", "byte order mark"),
        (JAVA, "Witaj", "C'est", "has a stray `'`"),
        (JAVA, "{0}", "{1}", "lacks the placeholder `{0}`"),
        (XLIFF, "Hej %name%", "Hej", "lacks the placeholder `%name%`"),
        (PO, "Ruch %s do %d", "Do %d ruch %s", "lacks the placeholder"),
        (PO, "Ruch %s", "100% ruch %s", "has a stray `%`"),
        (PO, "Ruch", 'Ruch "a"', "line 8 is neither"),
        (PO, "%(n)s psy", "%(n) psy", "lacks the placeholder `%(n)s`"),
        (PO, 'msgstr[2] "%(n)s psów"\n', "", "lacks the plural form `2`"),
        (PO, "#, python-format", "#, fuzzy", "loses its translation"),
        (PO, "Moved", "Muved", "is not in the source language"),
        (COMPILED, "Pies", "Piesek", "po/pl.mo is not compiled from po/pl.po"),
    ],
)
def test_a_fault_is_named(translated, path, old, new, fault):
    text = GOOD.get(path, GOOD[PO])
    assert old in text
    assert fault in "\n".join(check(translated, {path: text.replace(old, new, 1)}).faults)


@pytest.mark.parametrize(
    ("path", "old", "new", "doubt"),
    [
        (JSON, "30 dni", "90 dni", "another number"),
        (YAML, "limit: 5", "limit: 50", "`limit` is a setting"),
        (PO, "n==1 ? 0", "n==2 ? 0", "Plural-Forms"),
        ("locales/en/app.json", "Hello, {name}", "Hello", "lacks the placeholder"),
        ("locales/en/app.json", ', "unused": "Unused"', "", "`unused` is removed"),
    ],
)
def test_what_code_cannot_judge_is_left_to_the_operator(translated, path, old, new, doubt):
    found = check(translated, {path: (SOURCES | GOOD)[path].replace(old, new, 1)})
    assert found.faults == [] and doubt in found.doubts[0]


def test_a_compiled_file_must_match_and_a_new_language_must_be_whole(translated):
    text = GOOD[PO].replace("Pies", "Piesek")
    assert check(translated, {COMPILED: text, "po/pl.mo": compiled(text)}).faults == []
    assert check(translated, {"res/messages_de.properties": "\n"}).faults == [
        "res/messages_de.properties: `hello` is not translated"
    ]


def test_a_key_that_the_code_still_uses_stays_in_the_source_language(translated):
    without = {"res/messages.properties": "other=Other\n"}
    assert "the product still uses it" in check(translated, without).faults[0]
    assert not any(check(translated, without | {"app.py": "t('other')\n"}).obstacles())
