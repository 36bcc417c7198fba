import pytest

from shiftline.vault import sections
from shiftline.vault.notes import parse

TYPED = '## Pages\n- /menu on a phone; click "Café"\n\n## Acceptance criteria\n1. [ ] Works `true`\n'


@pytest.mark.parametrize(
    "text", [TYPED, TYPED.replace(" ", "\xa0"), TYPED.replace(" ", "\xa0 "), TYPED.replace("é", "e\u0301")]
)
def test_pasted_pages_and_criteria_read_as_typed_ones(text):
    note = parse(text)
    assert sections.pages(note) == ['/menu on a phone; click "Café"']
    assert sections.criteria(note) == [sections.Criterion("Works", "true")]
