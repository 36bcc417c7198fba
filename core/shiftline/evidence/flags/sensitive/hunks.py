"""The hunks of a file that are sensitive, by their own lines or by what they stand in."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from shiftline.evidence.flags.sensitive.signs import (
    Sign,
    idioms_in,
    is_page,
    only_shows,
    protecting_signs,
    safeguards_in,
    sign_of_name,
    signs_in,
    silencer_in,
    without_wording,
)
from shiftline.evidence.flags.sensitive.words import ATTACK, REFUSAL, words_of
from shiftline.evidence.tests.weakening_by_text import names_of_tests
from shiftline.journal.evidence import SENSITIVE, Concern, Flag
from shiftline.repo.diff import File, Hunk, Version
from shiftline.text import indent_of

_IMPORT = re.compile(r"""\s*((from \S+ )?import\b|use [A-Z][\w\\]*\\|require(_relative)? ["']|(\w+ )?"[\w./-]+"$)""")
_MODULE = re.compile(r"""["']([^"']+)["']|^\s*(?:from|import|use) ([\w.\\]+)(?=;| import| as|$)""")
_DEFINES = re.compile(
    r"\b(?:def|fn|fun|func|function|class|module|struct|type|scope)\s+(?:\([^)]*\)\s*|self\.|:)?(\w+)"
    r"|^\s*(?:(?:export|const|let|var)\s+)*[\"']?(?P<setting>[\w.-]+)[\"']?\s*[:=]"
    r"|^\s*(?!(?:if|for|while|switch|catch|return|else)\b)(?:[\w<>\[\],?]+\s+){0,6}(\w+)\s*\(.*\{$"
)
_FUNCTION = re.compile(r"\b(def|fn|fun|func|function)\b|^(?!.*\b(class|struct)\b).*\).*\{$")
_BRANCH = re.compile(r"\W*(if|unless|elif|elsif|else if|elseif)\b")
_DECIDES = re.compile(r"\s*(return|raise|throw|abort|head|redirect\w*|next|pass|else|continue)\b")
_ONLY_BRACKETS = re.compile(r"\s*(const \w+ = )?[][)}> ,;]+")
# What a template prints, with the character before it, which tells an attribute's value from text.
_OUTPUT = re.compile(r"""["'=]?(\{\{.{1,300}?\}\}+|<%=.{1,300}?%>|\{!!.{1,300}?!!\})""")
_BY_INDENT = (".py", ".yml", ".yaml", ".haml", ".slim", ".pug")
_GOES_ON = re.compile(r"([(\[,]|\bwhere: \{)$")
_DEEPEST, _LONGEST_HEAD = 12, 500


def sensitive_hunks(file: File) -> Iterator[Flag]:
    """One flag for each sensitive hunk, with its clearest reason."""
    lost = _lost_safeguards(file)
    for hunk in file.hunks:
        if reason := next(_reasons(file, hunk, lost), None):
            line, verb, sign = reason
            yield Flag(name=SENSITIVE, about=sign.concern, text=f"{verb} {sign}", path=file.path, line=line)


def sensitive_tests(file: File) -> Iterator[Flag]:
    """The new tests whose names show that the change is about an attack, or about who is refused."""
    before, after = ({name for hunk in file.hunks for name in names_of_tests(file.code(hunk, mark))} for mark in "-+")
    for name in sorted(after - before):
        is_attack = ATTACK.search(words := words_of(name))
        if is_attack or REFUSAL.search(words):
            about: Concern = "security" if is_attack else "access"
            yield Flag(name=SENSITIVE, about=about, text=f"it comes with the test `{name}`", path=file.path)


def changes_logic(file: File) -> bool:
    """Whether the change does more to the file than edit its comments, layout, wording or markup."""
    if not (file.old and file.new and file.hunks[0].rows) or file.paths[1:]:
        return not is_page(file.path)
    lines = (
        line for hunk in file.hunks if not _only_layout(file, hunk) for sign in "+-" for line in file.code(hunk, sign)
    )
    acts = (line for line in lines if not is_page(file.path) or not _ONLY_BRACKETS.fullmatch(line))
    return any(not only_shows(file.path, line) for line in acts)


def _reasons(file: File, hunk: Hunk, lost: set[Sign]) -> Iterator[tuple[int, str, Sign]]:
    """Each reason as its line, a verb and its sign."""
    path = file.path
    silenced = Counter(silencer_in(path, row.text) for row in hunk.rows if row.sign == "-")
    for row in hunk.rows:
        if row.sign == "+" and (silencer := silencer_in(path, row.text)):
            silenced[silencer] -= 1
            if silenced[silencer] < 0:
                yield row.new, "adds", Sign("security", "it silences a security warning", silencer)
    if not hunk.rows or _only_layout(file, hunk):
        return
    changed = list(_changed_lines(file, hunk))
    kept = _kept_outputs(file, hunk)
    found = [(mark, at, sign) for mark, at, side, index in changed for sign in _own_signs(side, index, kept)]
    before, after = ("\n".join(file.code(hunk, mark)) for mark in "-+")
    yield from ((at, "removes", sign) for mark, at, sign in found if mark == "-" and sign.quote not in after)
    for mark, at, sign in found:
        yield at, "adds" if mark == "+" and sign.quote not in before else "changes a line with", sign
    yield from ((hunk.line, "imports another", sign) for sign in _swapped_imports(file, hunk))
    texts = Counter(side.code[index].strip() for _, _, side, index in changed)
    for mark, at, side, index in changed:
        line = side.code[index]
        if mark == "-":
            yield from ((at, "no longer uses", sign) for sign in safeguards_in(path, line) if sign in lost)
        decides = bool(_DECIDES.match(line)) or (texts[line.strip()] > 1 and any(map(str.isalpha, line)))
        yield from ((at, "changes code under", sign) for sign in _enclosing_signs(side, index, decides))
    for _, at, side, index in changed:
        jobs = (sign for head in _heads(side, index) for sign in _job_of(side, head))
        yield from ((at, "changes a function that works with", sign) for sign in jobs)
    for row in hunk.rows if changed else ():
        if row.sign in "+-" and not only_shows(path, row.text) and (attack := ATTACK.search(words_of(row.text[:500]))):
            yield row.new, "speaks of", Sign("security", "an attack", attack[0])
    for row in hunk.rows if file.new and not is_page(path) else ():
        if row.sign == " " and file.new:
            signs = idioms_in(path, file.new.code[row.new - 1], "injection")
            yield from ((hunk.line, "changes code next to", sign) for sign in signs)


def _changed_lines(file: File, hunk: Hunk) -> Iterator[tuple[str, int, Version, int]]:
    """Each changed line of code as its mark, its place in the new file, its version of the file and its index there."""
    for row in hunk.rows:
        side, index = (file.new, row.new - 1) if row.sign == "+" else (file.old, row.old - 1)
        if row.sign in "+-" and side and side.code[index].strip():
            yield row.sign, row.new, side, index


def _kept_outputs(file: File, hunk: Hunk) -> set[str]:
    """What a template prints just as it did, on lines whose text changes. In a script, the text around it matters."""
    if not is_page(file.path) or any("<script" in side.text for side in file.sides):
        return set()
    old, new = ({line.strip() for line in file.code(hunk, mark)} for mark in "-+")
    before, after = (Counter(tag[0] for tag in _OUTPUT.finditer("\n".join(own))) for own in (old - new, new - old))
    moved = "\n".join(old & new)
    return {tag for tag, times in before.items() if after[tag] == times and tag not in moved}


def _own_signs(side: Version, index: int, kept: set[str]) -> Iterator[Sign]:
    line = _OUTPUT.sub(lambda tag: "" if tag[0] in kept else tag[0], side.code[index]) if kept else side.code[index]
    if ";" in line.rstrip("; ") or not _IMPORT.match(line):
        yield from signs_in(side.path, line)


def _only_layout(file: File, hunk: Hunk) -> bool:
    """Whether the hunk changes only comments, wording, spaces and line breaks. An indent counts if it has a meaning."""
    if not (file.old and file.new):
        return False
    before, after = file.old.code[hunk.old.start : hunk.old.stop], file.new.code[hunk.new.start : hunk.new.stop]
    one, other = (re.findall(r"\w+|\S", "\n".join(map(without_wording, lines))) for lines in (before, after))
    if one != other:
        return False
    old, new = ([line for line in lines if line.strip()] for lines in (before, after))
    is_reindented = len(old) == len(new) and list(map(indent_of, old)) != list(map(indent_of, new))
    return not (is_reindented and file.path.endswith(_BY_INDENT))


def _swapped_imports(file: File, hunk: Hunk) -> list[Sign]:
    """The sensitive names that now come from another module."""

    def sources(mark: str) -> dict[Sign, str]:
        lines = (line for line in file.code(hunk, mark) if _IMPORT.match(line))
        return {
            sign: found[0] for line in lines if (found := _MODULE.search(line)) for sign in signs_in(file.path, line)
        }

    before = sources("-")
    return [sign for sign, module in sources("+").items() if before.get(sign, module) != module]


def _lost_safeguards(file: File) -> set[Sign]:
    """The safeguards that the file names less often. A query may no longer be limited to the user who asks."""
    before, after = (
        Counter(
            sign for hunk in file.hunks for line in file.code(hunk, mark) for sign in safeguards_in(file.path, line)
        )
        for mark in "-+"
    )
    return set(before - after) if file.new else set()


def _enclosing_signs(side: Version, index: int, decides: bool) -> Iterator[Sign]:
    """The signs of the statements and definitions that hold a line.

    A condition counts only for a line that `decides`: one that ends the work, or that moves into or out of a branch.
    """
    path, own = side.path, side.code[index]
    shows = only_shows(path, own)
    for depth, number in enumerate(_heads(side, index)):
        line, is_nearest = side.code[number][:_LONGEST_HEAD], depth == 0
        if _BRANCH.match(line):
            if is_nearest and line.endswith(("(", "&&", "||", " and", " or")):
                yield from signs_in(path, f"{line} {own}")
            elif is_nearest and decides:
                yield from (sign for sign in signs_in(path, line) if sign.concern in ("access", "security"))
        elif shows or _IMPORT.match(line):
            pass
        elif _GOES_ON.search(line) and not re.search(r"\b(def|func|function)\b", line):
            yield from signs_in(path, f"{line} {own}" if is_nearest else line)
        elif not is_page(path) and (named := _DEFINES.search(line)):
            yield from filter(None, [sign_of_name(named[named.lastindex or 0])])
            if named["setting"]:
                yield from idioms_in(path, line, "settings")


@lru_cache(maxsize=64)
def _job_of(side: Version, head: int) -> list[Sign]:
    """The sign of the function that starts at this line, if its job is access or security whatever its name."""
    line = side.code[head][:_LONGEST_HEAD]
    if is_page(side.path) or not (_FUNCTION.search(line) and _DEFINES.search(line)):
        return []
    rest = (text for text in side.code[head + 1 :] if re.search(r"\w", text))
    body = takewhile(lambda text: indent_of(text) > indent_of(line) or text.lstrip().startswith(")"), rest)
    return protecting_signs([line, *(text for text in body if text.strip() != "end")])[:1]


def _heads(side: Version, index: int) -> Iterator[int]:
    """The lines that open the blocks around a line, the innermost first."""
    number = _parents(side)[index]
    for _ in range(_DEEPEST):
        if number is None:
            return
        yield number
        number = _parents(side)[number]


@lru_cache(maxsize=4)
def _parents(side: Version) -> list[int | None]:
    """For each line, the nearest line above it with a smaller indent."""
    parents: list[int | None] = []
    above: list[int] = []
    for number, line in enumerate(side.code):
        # A line such as `) {` only ends the head of a definition, so it neither opens nor closes anything.
        is_code = bool(line.strip()) and not re.match(r"\s*(\)|\{$)", line)
        while is_code and above and indent_of(side.code[above[-1]]) >= indent_of(line):
            above.pop()
        parents.append(above[-1] if above else None)
        if is_code:
            above.append(number)
    return parents
