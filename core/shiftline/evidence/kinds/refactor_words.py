"""Whether the operator's words ask for a refactor and nothing else. In doubt they do not, and a test must prove it."""

import re

_REFACTOR = r"\bre-?factor(s|ed|ings?)?\b"
_FORMATTING = (
    r"\b(re-?format\w*|formatters?|whitespace|indentation|code style|(code|source) formatting|formatting only"
    r"|format (\w+ ){0,2}(code|source|files?))\b|^format(ting)?$"
)
# Code, quotations, comments, addresses and file names say nothing of what is asked for.
_NOT_SAID = re.compile(r"(?ms)```.*?```|<!--.*?-->|`[^`\n]*`|^\s*>[^\n]*|\w+://\S+|(?<!\S)[\w/-]+\.\w+")
_CLAUSE_END = re.compile(r"[\n.,;:!?()—]| - |\b(?:but|just)\b")
# What stands before or after the word, in its clause, if a refactor is forbidden, optional or another ticket's.
_NOT_ASKED_BEFORE = re.compile(
    r"\b(no|not|non|never|without|avoid\w*|skip|dont|\w+n['’]t|instead of|rather than|may|might|could|free to|if"
    r"|after|since|before|until|during|revert|undo|by|from|in the)\b"
)
_NOT_ASKED_AFTER = re.compile(
    r"^\W*((is|was|are) (not|optional|unnecessary)|not\b|\w+n['’]t|nothing|broke|caused|introduced)"
    r"|\b(later|out of scope|(if|as|where|when) (needed|necessary|required)|if you)\b"
)
# A clause that starts with one of these asks for more than a refactor.
_OTHER_WORK = re.compile(
    r"(?:^|\b(?:and|also|then|plus|to)\b|[&+])[\W\d]*(?:(?:please|also|x\])\s+)*"
    r"((bug ?)?fix|bug\b|feat(ure)?\b|correct|repair|implement|support|allow|enable|disable|prevent|reject|show|hide"
    r"|add(?! (\w+ ){0,3}(helper|function|method|class|module|constant|type|docstring|comment|test)s?\b))(?:\b|ing\b)"
    r"(?! (the )?(formatting|whitespace|indentation|code style))|\bso (that )?\w+ (also|now|no longer)\b"
)


def asks_for_a_refactor(words: str) -> bool:
    return _asks_only_for(_REFACTOR, words)


def asks_for_formatting(words: str) -> bool:
    """Such words make a refactor only of a change that leaves every syntax tree the same."""
    return _asks_only_for(_FORMATTING, words)


def _asks_only_for(work: str, words: str) -> bool:
    clauses = [clause.strip() for clause in _CLAUSE_END.split(_NOT_SAID.sub(" x ", words.lower()))]
    mentions = [mention for clause in clauses for mention in re.finditer(work, clause)]
    return bool(mentions) and all(map(_is_asked_for, mentions)) and not any(map(_OTHER_WORK.search, clauses))


def _is_asked_for(mention: re.Match[str]) -> bool:
    before, after = mention.string[: mention.start()], mention.string[mention.end() :]
    return not (_NOT_ASKED_BEFORE.search(before) or _NOT_ASKED_AFTER.search(after))
