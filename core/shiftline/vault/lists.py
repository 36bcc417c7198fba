"""Reading a pasted list or mail as tickets."""

import csv
import re
from collections import Counter
from textwrap import dedent, shorten

from shiftline.errors import ShiftlineError
from shiftline.text import indent_of
from shiftline.vault.mail import Mail, mail_in
from shiftline.vault.notes import quoted

MAX_LISTED = 100
_TITLE_CHARS = 100
# A mail program breaks a line that is longer than this.
_WRAPPED_CHARS = 55
_BULLET = re.compile(r"(?:[-*+•◦▪–—●○■‣·]|\d{1,3}[.)])\s+(?:\[[ xX]?\]\s*)?")  # noqa: RUF001
_GREETING = re.compile(
    r"(?i)(?:(?:hi|hey|dear|good (?:morning|afternoon|evening))(?: \S+){0,2}|hello|\S+(?: \S+){0,3},"
    r"|(?:hello|morning|good \w+)(?: \S+){0,2}[!:.])"
)
_OPENS_WITH_GREETING = re.compile(r"(?i)(?:hi|hey|hello|dear)(?: \w+){0,2}[,!] ")
_SIGN_OFF = re.compile(
    r"(?i:(?:many )?thanks(?: a lot| again| in advance)?|thank you|thx|cheers"
    r"|(?:(?:best|kind|warm) )?(?:regards|wishes)"
    r"|(?:all the )?best|(?:yours )?sincerely)(?:[,!.]*|[,!.]? [A-Z]\S*(?: [A-Z]\S*)?)|--|Sent from my .*"
)
_SIGNATURE_LINES = 6
_DASH_AND_NAME = re.compile(r"\W\s+[A-Z]\S*(?: [A-Z]\S*)?\s*")
_EARLIER_MAIL = re.compile(r"-+ ?(?:Original|Forwarded) [Mm]essage ?-+|On .* wrote:|From: .*@.*")
_ANSWER_OR_FORWARD = re.compile(r"(?i)^(?:(?:re|fwd?|aw|wg): *)+")
_INTRODUCES_STEPS = re.compile(r"(?i)\b(?:steps|reproduce|what (?:I|we) did)\b")
_COLUMN_NAMES = {"title", "summary", "subject", "id", "key"}
_FURTHER_COLUMN_NAMES = {"name", "task", "ticket", "description", "priority", "status", "owner", "assignee", "due"}
_OTHER_FORMATS = {
    "JSON": r"""\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"[^"\n]*"\s*[,\]]""",
    "a quoted mail": r">.*\n>",
    "HTML, XML or RTF": r"(?is)<(?:\?xml|!doctype|html)|<(\w+)[^>]*>.*\n.*</\1>$|\{\\rtf",
    "YAML, or a note with front matter": r"---\n|(?:\w+:\n)?\s*- (?:title|summary|name|id):.*\n +\w+:",
    "TOML": r"\[\[?\w+\]\]?\n\w+ *=",
    "a binary file": r"[^\0]*\0",
}


def tickets_in(text: str) -> list[tuple[str, str]]:
    """The title and body of each ticket. Each item of a list is a ticket, and the lines beneath it are its body.

    Without bullets each line is a ticket, unless a blank line or a list follows the first: that is one ticket. In a
    mail, the items are the tickets, and the other sentences go into each ticket's body. A mail with no list is one.
    """
    lines = _tidied(text).split("\n")
    first, is_one = _first_item(lines), _is_one_ticket(lines)
    if mail := pasted_mail(text):
        found = _tickets_of(mail)
    elif first is not None and (first == 0 or _introduces_a_list(lines, first, is_one)):
        found = _items(lines, first, has_prose=first > 0)
    elif is_one:
        found = [(re.sub(r"^#+\s+", "", lines[0]), dedent("\n".join(lines[1:])))]
    elif any(map(_BULLET.match, lines)):
        raise ShiftlineError("This mixes plain lines with a list. Put `- ` before each ticket, and indent its details.")
    else:
        found = _grouped(lines, [bool(line[:1].strip()) for line in lines])
    # A dividing line or an empty bullet is no ticket.
    found = [(title, body) for title, body in found if (title + body).strip("-*_= \n")]
    if len(found) > MAX_LISTED:
        raise ShiftlineError(f"A list may have {MAX_LISTED} tickets, and this one has {len(found):,}.")
    return [(title.strip(), body.strip()) for title, body in found]


def pasted_mail(text: str) -> Mail | None:
    """The mail that `text` is, by its headers, its greeting or its sign-off. It raises for a format such as CSV."""
    text = _tidied(text)
    if mail := mail_in(text):
        return mail
    _refuse_other_formats(text)
    lines = text.split("\n")
    greets = _without_greetings(lines) != lines or (lines[1:] and _OPENS_WITH_GREETING.match(text))
    is_plain = _first_item(lines) is None and not _is_one_ticket(lines)
    is_mail = greets or (is_plain and any(map(_is_clearly_a_sign_off, lines[1:][-3:])))
    return Mail("", "", text) if is_mail else None


def _tidied(text: str) -> str:
    return dedent("\n".join(text.removeprefix("\ufeff").replace("\xa0", " ").splitlines())).strip()


def _first_item(lines: list[str]) -> int | None:
    return next((n for n, line in enumerate(lines) if _BULLET.match(line.lstrip())), None)


def _is_one_ticket(lines: list[str]) -> bool:
    return any(not line.strip() or _BULLET.match(line) for line in lines[1:2])


def _tickets_of(mail: Mail) -> list[tuple[str, str]]:
    lines = _without_greetings(mail.text.replace("\xa0", " ").split("\n"))
    first = _first_item(lines)
    before = [line.strip() for line in lines[:first] if line.strip()]
    # The list of an earlier mail that this one answers, and the steps that show a fault, are no wishes.
    is_earlier = mail.subject.lower().startswith(("re:", "aw:")) and any(map(_EARLIER_MAIL.fullmatch, before))
    are_steps = bool(before and _INTRODUCES_STEPS.search(before[-1]))
    if first is None or is_earlier or are_steps or _is_a_signature(lines, first):
        opening = _OPENS_WITH_GREETING.sub("", "\n".join(lines).strip().partition("\n\n")[0].replace("\n", " "), 1)
        return [(_first_sentence(_ANSWER_OR_FORWARD.sub("", mail.subject) or opening), mail.text)]
    found = []
    for title, body in _items(lines, first, has_prose=True):
        last = title
        while len(last) > _WRAPPED_CHARS and body[:1].strip() and not _BULLET.match(body):
            last, _, body = body.partition("\n")
            title = f"{title.rstrip()} {last}"
        is_long = len(title) > _TITLE_CHARS
        found.append((_first_sentence(title), f"{title}\n\n{body.strip()}") if is_long else (title, body))
    return found


def _first_sentence(text: str) -> str:
    sentence = re.split(r"(?<=\w{3}[.?!])\s", text[:1000].strip(), maxsplit=1)[0]
    return shorten(sentence, _TITLE_CHARS, placeholder="…").removesuffix(".")


def _introduces_a_list(lines: list[str], first: int, is_one: bool) -> bool:
    """Whether the lines before the first item announce the list, and are not a title with its details."""
    opening = lines[0] if is_one else lines[first - 1] or lines[first - 2]
    is_indented_detail = lines[first] != lines[first].lstrip() and any(line[:1].strip() for line in lines[first:])
    return opening.rstrip().endswith(":") and not is_indented_detail


def _items(lines: list[str], first: int, *, has_prose: bool) -> list[tuple[str, str]]:
    indent = indent_of(lines[first])
    prose, listed = lines[:first], list[str]()
    in_list = True
    for previous, line in zip(["", *lines[first:]], lines[first:], strict=False):
        if _BULLET.match(line[indent:]) and not line[:indent].strip():
            in_list = True
        elif has_prose and line[:1].strip() and not previous.strip():
            in_list = False
        if in_list:
            listed.append(line if line[:indent].strip() else line[indent:])
        else:
            prose.append(line)
    starts = [bool(_BULLET.match(line)) for line in listed]
    bare = [_BULLET.sub("", line, 1) if begins else line for line, begins in zip(listed, starts, strict=True)]
    shared = "\n".join(prose).strip()
    context = f"This ticket is one item of a list, which came with these words:\n\n{quoted(shared)}" if shared else ""
    return [(title, f"{body.strip()}\n\n{context}") for title, body in _grouped(bare, starts)]


def _grouped(lines: list[str], starts: list[bool]) -> list[tuple[str, str]]:
    found: list[list[str]] = []
    for line, begins in zip(lines, starts, strict=True):
        if begins or not found:
            found.append([re.sub(r"^#+\s+", "", line)])
        else:
            found[-1].append(line)
    return [(title, dedent("\n".join(body))) for title, *body in found]


def _without_greetings(lines: list[str]) -> list[str]:
    """The lines between a letter's greeting and its sign-off, with any postscript and earlier mail."""
    has_greeting = bool(lines[1:] and not _BULLET.match(lines[0]) and _GREETING.fullmatch(lines[0].strip()))
    lines = lines[has_greeting:]
    items = [n for n, line in enumerate(lines) if _BULLET.match(line.lstrip()) and not _is_a_signature(lines, n)]
    if not items:
        return lines
    # A list in a quoted earlier mail does not belong to the letter.
    end = next((n for n in range(items[0], len(lines)) if _EARLIER_MAIL.fullmatch(lines[n].rstrip())), len(lines))
    for number in range(max(n for n in items if n < end) + 1, end):
        if _SIGN_OFF.fullmatch(lines[number].rstrip()):
            rest = [line for line in lines[number + 1 : end] if line.strip()]
            signature = next((n for n, line in enumerate(rest) if re.match(r"(?i)p\.?s\b", line)), _SIGNATURE_LINES)
            return [*lines[:number], "", *rest[signature:], "", *(f"> {line}" for line in lines[end:])]
    return lines


def _is_a_signature(lines: list[str], number: int) -> bool:
    """Whether a line is a name with a dash before it, right beneath a sign-off."""
    return bool(number and _DASH_AND_NAME.fullmatch(lines[number]) and _is_clearly_a_sign_off(lines[number - 1]))


def _is_clearly_a_sign_off(line: str) -> bool:
    """Whether a line is a sign-off and cannot be a title, as "Best Sellers" can."""
    return bool(_SIGN_OFF.fullmatch(line.rstrip())) and not re.fullmatch(r"\w+( [A-Z]\w*)+|--", line.rstrip())


def _refuse_other_formats(text: str) -> None:
    kind = next((kind for kind, pattern in _OTHER_FORMATS.items() if re.match(pattern, text)), None)
    if kind := kind or ("a table, such as CSV" if _is_table(text) else None):
        raise ShiftlineError(f"This is {kind}, and not a list. Give one title a line, or put `- ` before each ticket.")


def _is_table(text: str) -> bool:
    """Whether most lines have the same number of cells. A comma in a sentence has a space after it."""
    lines = [line.strip() for line in text.split("\n") if line.strip()][:200]
    if not lines[1:] or any(map(_BULLET.match, lines[:2])):
        return False
    for separator in ",;\t|":
        rows = list(csv.reader((line[:500] for line in lines), delimiter=separator))
        heads = {cell.strip().lower() for cell in rows[0]}
        if _COLUMN_NAMES & heads or len(_FURTHER_COLUMN_NAMES & heads) > 1:
            return True
        width, alike = Counter(map(len, rows)).most_common(1)[0]
        packed = sum(bool(re.search(rf"{re.escape(separator)}(?! |\d{{3}}\b)", line)) for line in lines)
        if width > 1 and min(alike, packed) > max(len(rows) / 2, 1):
            return True
    return False
