"""The commands that a document gives its readers to paste. Nothing runs them, so they are more than prose."""

import re
from collections.abc import Iterator

from shiftline.evidence.kinds.documents import is_markdown, markdown_tokens

_LANGUAGES = re.compile(r"(?i)(ba|z|fi)?sh|shell\S*|console|terminal|powershell|pwsh|ps1|bat(ch)?|cmd|[a-z]*sql")
_LOOKS_LIKE_A_COMMAND = re.compile(r"(?m)^\s*(\$ \S|(\./)?[a-z][\w./-]* +[\w\"'./$~-])")
_BLOCK_IN_OTHER_MARKUP = re.compile(
    r"(?m)(?:^ *\.\. (?:code|code-block|sourcecode):: *(\S*) *|^(?! *\.\. ).*::)\n((?:(?:[ \t].*)?\n)+)"
    r"|(?:^\[source, *(\w+).*\n)?^-{4}\n((?s:.*?))^-{4}$"
)


def commands_in(path: str, text: str) -> set[tuple[str, ...]]:
    """The lines of each block that is marked as shell or SQL, or that has no language and looks like commands."""
    blocks = (
        tuple(" ".join(words) for words in map(str.split, code.splitlines()) if words and words[0] != "#")
        for language, code in _blocks(path, text.replace("\r\n", "\n"))
        if (_LANGUAGES.fullmatch(language) if language else _LOOKS_LIKE_A_COMMAND.search(code))
    )
    return set(filter(None, blocks))


def _blocks(path: str, text: str) -> Iterator[tuple[str, str]]:
    if is_markdown(path):
        blocks = (token for token in markdown_tokens(text) if token.type in ("fence", "code_block"))
        return ((re.split(r"[\s{},]+", block.info.strip("{ ."))[0], block.content) for block in blocks)
    return ((one + other, code + more) for one, code, other, more in _BLOCK_IN_OTHER_MARKUP.findall(f"{text}\n"))
