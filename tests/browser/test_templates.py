"""Marks in changed templates, without a browser."""

import re

import pytest

from shiftline.browser.templates import mark_templates
from shiftline.repo.diff import File, Version

LIST = "<ul>\n{% for mark in marks %}\n<li>{{ mark }}</li>\n{% endfor %}\n</ul>\n<p>End</p>\n"


def marked(path, old, new):
    old, new = (text and Version(path, "100644", "", text.encode(errors="surrogateescape")) for text in (old, new))
    return mark_templates([File(old, new, ())])


def shown(path, new, old=None):
    """The marked text, with ¹ for a marked tag and ² for marked text."""
    text = marked(path, old, new).texts[path].decode(errors="surrogateescape")
    return re.sub(r" data-shiftline-\d+ ", "¹", re.sub(r"<wbr data-shiftline-\d+ />", "²", text))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a.html", '{% if a > b %}<a¹ href="{% url "x" %}" title="a > b">²{{ a|default:"<b>" }}</a>{% endif %}'),
        ("a.html", "{# <p> #}<!-- <p> --><script¹>if (a <b) go()</script><option¹>One</option>"),
        ("a.html", "\ufeff<!doctype html>\r\n<P¹>²caf\udce9</P>\r\n"),
        ("a.html.erb", "<% if a %><%= form_with do |f| %><p¹>²<%= link_to '<i>', a %></p><% end %><% end %>"),
        ("a.blade.php", "@if ($a->b() > 1)<x-card :a='$a->b'>²{{ $a }}</x-card>@endif @php $b = '<p>'; @endphp"),
        ("a.tmpl", "{{ define `a` }}{{ range .A }}<li¹>²{{ . }}</li>{{ end }}{{ end }}"),
        ("A.svelte", "<script>let a</script>{#if a > 1}<b¹ on:click={() => { a++ }}>²{a}</b>{:else}<Row />{/if}"),
        ("A.vue", '<template><p¹ v-if="a > 1">²{{ a }}</p> <p¹ v-else /></template><style>p > a {}</style>'),
        ("a.html", "{% include 'b.html' %}²"),
    ],
)
def test_marks_go_into_markup_and_never_into_an_engines_code(path, expected):
    assert shown(path, re.sub("[¹²]", "", expected)) == expected


def test_a_line_is_unseen_until_all_that_it_prints_was_shown():
    new = LIST.replace("{{ mark }}", "{{ mark.name }}").replace("End", "Fin")
    assert shown("a.html", new, LIST) == new.replace("<li>", "<li¹>²").replace("<p>", "<p¹>²")
    templates = marked("a.html", LIST, new)
    places = [[one.place for one in templates.unseen(marks, "")] for marks in ([], [0, 2, 3], [0, 1, 2, 3])]
    assert places == [["a.html:3,6"], ["a.html:3"], []]


def test_changed_logic_and_removed_lines_need_what_stands_beside_them():
    for new in (LIST.replace("in marks", "in sorted"), LIST.replace("<li>{{ mark }}</li>\n", "")):
        templates = marked("a.html", LIST, new)
        assert templates.unseen([], "") and not templates.unseen([0], "") and not templates.unseen([1], "")


def test_what_needs_no_page_and_what_cannot_be_marked():
    indented = LIST.replace("<li>", "\n  <li>").replace("\n", "\r\n")
    for file in (("a.html", LIST, indented), ("a.html", LIST, None), ("site.conf.j2", None, "listen {{ port }};")):
        assert not marked(*file).texts and not marked(*file).unseen([], "")
    (unseen,) = marked("a.html.haml", None, "%p Hello").unseen([], "")
    assert unseen.place == "a.html.haml" and "not known" in unseen.reason
