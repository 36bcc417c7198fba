"""The tester's hand-off."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, model_validator

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import Arguments, Name
from shiftline.agents.tools.tree import AgentTree
from shiftline.sandbox.files import FileRefused
from shiftline.text import is_utf8

MAX_TESTS = 20
MAX_BYTES = 200_000
_SHORTEST_QUOTE_WORDS = 3
_NAME = "{name}"


class ProposedTest(BaseModel):
    claim: Name = Field(description="Words copied from the ticket, or the existing behavior that the test protects.")
    name: str = Field("", description=f"What replaces {_NAME} in the shared `check`.")
    # `SubmitTests` fills these two in. One that is still empty is refused.
    path: Name = Field("", validate_default=True, description="Only if it is not the shared one.")
    check: Name = Field("", validate_default=True, description="Only if it is not the shared one.")
    existing: bool = Field(False, description="True if the claim holds already, and must go on holding.")

    def quotes(self, ticket: str) -> bool:
        """Whether the claim, or a quoted part of it, occurs in the ticket, ignoring case and punctuation."""
        quoted = [
            part for part in re.findall(r'["“]([^"”]+)["”]', self.claim) if len(part.split()) >= _SHORTEST_QUOTE_WORDS
        ]
        return any(_words(part).strip() and _words(part) in _words(ticket) for part in (self.claim, *quoted))


class SubmitTests(Arguments):
    """Hand in your tests. Only the files that they name are kept. This ends your work."""

    name = "submit_tests"
    path: str = Field("", description="The new file that you wrote, shared by all tests.")
    check: str = Field("", description=f"A one-line command that runs only the tests called {_NAME}, shared by all.")
    tests: Sequence[ProposedTest] = Field(max_length=MAX_TESTS)
    untestable: list[Name] = Field(
        [], max_length=10, description="Statements of the ticket that no test here can check, each with the reason."
    )

    @model_validator(mode="before")
    @classmethod
    def _share(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(tests := given.get("tests"), list)):
            return given
        return given | {"tests": [_completed(test, given) if isinstance(test, dict) else test for test in tests]}

    def accepted_files(self, tree: AgentTree, base: str) -> dict[str, str]:
        """The text of each test file, by its path from the root."""
        if not (self.tests or self.untestable):
            raise Rejected("Give at least one test, or say in `untestable` why there can be none.")
        files = {}
        try:
            for test in (test for test in self.tests if test.path):
                files[tree.files.relative(test.path)] = tree.files.stored(test.path)
                if not is_utf8(tree.files.locate(test.path).read_bytes()):
                    raise FileRefused(f"{test.path} is not UTF-8 text.")
        except FileRefused as error:
            raise Rejected(f"{error} Each `path` is a file that you wrote with `write`.") from None
        if existing := [path for path in files if path in tree.trees.mirror.listing(base)]:
            raise Rejected(f"{existing[0]} is a file of the product. Put your tests in new files.")
        if sum(len(text.encode()) for text in files.values()) > MAX_BYTES:
            raise Rejected(f"The test files may hold {MAX_BYTES:,} bytes together.")
        return {path: tree.trees.secrets.redact(text) for path, text in files.items()}


class ProposedInput(ProposedTest):
    path: str = Field("", description="The new file that the command runs, if it needs one.")
    claim: Name = Field(description="A few words that say which inputs these are.")
    existing: bool = Field(
        True, description="False only if the ticket asks for this output to change. Then quote its words as `claim`."
    )


class SubmitInputs(SubmitTests):
    """Hand in your inputs. The line runs each command before and after the refactor, and compares what it prints.
    Only the files that they name are kept. This ends your work."""

    check: str = Field(
        "",
        description=f"A one-line command that prints each input of the set {_NAME} and what the product makes of it, "
        "shared by all.",
    )
    tests: Sequence[ProposedInput] = Field(max_length=MAX_TESTS)
    untestable: list[Name] = Field(
        [], max_length=10, description="Code of the ticket that no input here can reach, each with the reason."
    )


def _completed(test: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """A test's arguments, with the shared `path` and `check` where it has none of its own."""
    path, check, name = test.get("path") or shared.get("path", ""), test.get("check"), test.get("name")
    if not check:
        if not (isinstance(check := shared.get("check"), str) and check):
            raise ValueError("Give a shared `check`, or one for each test.")
        if bool(name) != (_NAME in check):
            raise ValueError(f"Put {_NAME} in the shared `check`, and give each test that uses it a `name`.")
        check = check.replace(_NAME, str(name))
    return test | {"path": path, "check": check}


def _words(text: str) -> str:
    words = re.findall(r"\w+", text.lower())
    return f" {' '.join(words)} "
