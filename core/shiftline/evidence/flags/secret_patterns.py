"""Finds keys and passwords that a change adds, by their shape. No message includes the secret's value."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from shiftline.repo.diff import MAX_BLOB_BYTES, File
from shiftline.secrets import MASK

# The detectors of detect-secrets whose patterns are narrow enough for a flag to be believed.
_DETECTORS = {
    "aws": "AWSKeyDetector", "azure_storage_key": "AzureStorageKeyDetector", "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector", "gitlab_token": "GitLabTokenDetector", "npm": "NpmDetector",
    "openai": "OpenAIDetector", "pypi_token": "PypiTokenDetector", "sendgrid": "SendGridDetector",
    "slack": "SlackDetector", "square_oauth": "SquareOAuthDetector", "stripe": "StripeDetector",
}  # fmt: skip
_OWN = {
    "private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----[\s\\nr\"'+,]{0,40}[\w+/:, -]{20,200}"
    r"(?s:.{0,12000}?-----END )?",
    "model provider's key": r"\bsk-(ant|proj|or)-[\w-]{32,300}|\bAIza[\w-]{35}\b|\bhf_[A-Za-z]{34}\b",
    "GitHub token": r"\bgithub_pat_\w{60,100}",
}
_ASSIGNED = re.compile(
    r"""(?i)(?:secret|token|passw(?:or)?d|(?:api|access|private|signing|auth)[_-]?key|credential)\w{0,20}["']?"""
    r"""(?:: ?\w{1,10})? {0,9}(?:=>?|:=?) {0,9}b?["']?(?P<value>[\w+/=!@#%^&*~-]{16,200})(?![\w.(\[])"""
    r"""|(?:bearer |://[^\s/:@]{1,60}:)(?P<carried>[\w+=.!%^*~-]{12,600})"""
)
_PLACEHOLDER = re.compile(r"(?i)example|dummy|fake|test|sample|changeme|placeholder|xxxx|0000|12345|abcde")
_LEAST_BITS = 3.3
_SHORTEST_WEBHOOK_KEY, _FEWEST_LETTERS = 16, 6


def added_secrets(file: File) -> Iterator[tuple[int, str]]:
    """Yield the line and kind of each added secret. Binary and UTF-16 files are searched too."""
    if file.new is None:
        return
    if file.new.content is None:
        yield 0, f"file of over {MAX_BLOB_BYTES:,} bytes, which was not searched"
        return
    before, after = (side.text.replace("\0", "") if side else "" for side in (file.old, file.new))
    for kind, found in _matches(after):
        if found[0] not in before and not _is_a_stand_in(found[0]):
            yield 0 if file.binary else after.count("\n", 0, found.start()) + 1, kind


def masked(text: str) -> str:
    for _, found in list(_matches(text)):
        text = text.replace(found[0], MASK)
    return text


def _matches(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for kind, pattern in _patterns():
        yield from ((kind, found) for found in pattern.finditer(text) if "EXAMPLE" not in found[0])
    for found in _ASSIGNED.finditer(text):
        if _looks_random(found["value"] or found["carried"]):
            yield "password or token", found


def _is_a_stand_in(secret: str) -> bool:
    """Whether it only has the shape of a key, as a webhook's address that ends in `/XXXX` has."""
    if secret.startswith("https://"):
        last = secret.rpartition("/")[2]
        return len(last) < _SHORTEST_WEBHOOK_KEY or len(set(last.lower())) < _FEWEST_LETTERS
    return bool(re.fullmatch(r"[\w-]{0,20}?([xX0])\1{15,}", secret))


def _looks_random(value: str) -> bool:
    bits = -sum(count / len(value) * math.log2(count / len(value)) for count in Counter(value).values())
    # A name such as `s3_bucket_name` mixes letters and digits once. A key does so all along.
    mixed = len(re.findall(r"(?=[A-Za-z]\d|\d[A-Za-z])", value)) >= 3
    return bits >= _LEAST_BITS and mixed and not _PLACEHOLDER.search(value)


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    """The patterns of secrets. The detectors are not run, since they would send a key to its provider to check it."""
    detectors = [
        getattr(import_module(f"detect_secrets.plugins.{module}"), name) for module, name in _DETECTORS.items()
    ]
    theirs = [(detector.secret_type, pattern) for detector in detectors for pattern in detector.denylist]
    return [*theirs, *((kind, re.compile(pattern)) for kind, pattern in _OWN.items())]
