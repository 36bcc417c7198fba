"""What the strict servers share."""

import json
from dataclasses import dataclass


class Rejection(Exception):
    """The provider would answer this request with a 400."""


@dataclass(frozen=True)
class Answer:
    """What the model does. `ending` is None, "length" or "refusal"."""

    calls: tuple = ()
    text: str | None = None
    ending: str | None = None


def require(condition, message):
    if not condition:
        raise Rejection(message)


def only(allowed, given):
    for name in given.keys() - set(allowed.split()):
        raise Rejection(f"Unknown parameter: {name}")


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


class Format:
    """`issued` holds each reply by its number, so that one which is sent back can be compared with it."""

    def __init__(self):
        self.issued = {}

    def error(self, message):
        return {"error": {"message": message, "type": "invalid_request_error", "code": None}}

    def frames(self, events):
        return [f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode() for event in events]
