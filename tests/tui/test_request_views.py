import re
from pathlib import Path

import shiftline_tui

PACKAGE = Path(shiftline_tui.__file__).parent
TYPE_DEPENDENT = re.compile(r"asks\.(kind|cause|evidence|action|dispute|branches|copies|allowance|base)\b")


def test_only_the_table_of_views_reads_what_type_a_request_is():
    readers = {
        str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.py") if TYPE_DEPENDENT.search(path.read_text())
    }
    assert readers == {"render/requests/views.py"}
