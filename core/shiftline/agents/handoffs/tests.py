"""The tester's hand-off."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, Field

from shiftline.agents.stops import Rejected
from shiftline.agents.tools.base import Arguments, Name
from shiftline.agents.tools.tree import AgentTree
from shiftline.sandbox.files import FileRefused
from shiftline.text import is_utf8

MAX_TESTS = 20
MAX_BYTES = 200_000
_SHORTEST_QUOTE_WORDS = 3


class ProposedTest(BaseModel):
    path: Name = Field(description="A new file that you wrote.")
    claim: Name = Field(description="Words copied from the ticket, or the existing behavior that the test protects.")
    check: Name = Field(description="A one-line command that runs only this claim's tests.")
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
    tests: Sequence[ProposedTest] = Field(max_length=MAX_TESTS)
    untestable: list[Name] = Field(
        [], max_length=10, description="Statements of the ticket that no test here can check, each with the reason."
    )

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
    check: Name = Field(description="A one-line command that prints each input and what the product makes of it.")
    existing: bool = Field(
        True, description="False only if the ticket asks for this output to change. Then quote its words as `claim`."
    )


class SubmitInputs(SubmitTests):
    """Hand in your inputs. The line runs each command before and after the refactor, and compares what it prints.
    Only the files that they name are kept. This ends your work."""

    tests: Sequence[ProposedInput] = Field(max_length=MAX_TESTS)
    untestable: list[Name] = Field(
        [], max_length=10, description="Code of the ticket that no input here can reach, each with the reason."
    )


def _words(text: str) -> str:
    words = re.findall(r"\w+", text.lower())
    return f" {' '.join(words)} "
