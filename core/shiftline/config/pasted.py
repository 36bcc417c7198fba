"""Characters that come with text pasted from a web page or a word processor, and that look like ordinary ones."""

import re
import unicodedata

_INVISIBLE = "[\xa0\xad\u1680\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]"
# The shell takes a curly quote or a long dash for part of a word.
_IN_COMMAND = re.compile(_INVISIBLE + "|(?<![^\\s=])(?:[\u2018\u201c]|[\u2013\u2014](?=[\\w-]))")
_QUOTED_OR_COMMENT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)#[^\n]*|<<.*""", re.DOTALL)


def hint_for_line(line: str) -> str:
    """What to add to an error about this line, if it holds an invisible character."""
    found = re.search(_INVISIBLE, line)
    return f" (the line holds {_named(found[0])}; type that part again)" if found else ""


def problem_in_command(command: str) -> str | None:
    """A message if the command has a pasted character outside quotes, or None. Inside quotes it may be meant."""
    if command.isascii() or not (found := _IN_COMMAND.search(_QUOTED_OR_COMMENT.sub("x", command))):
        return None
    marked = command.replace(found[0], f"<U+{ord(found[0]):04X}>")
    return f"`{marked}` holds {_named(found[0])}, which the shell reads as part of a word. Type that part again."


def _named(char: str) -> str:
    name = unicodedata.name(char).lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} (U+{ord(char):04X})"
