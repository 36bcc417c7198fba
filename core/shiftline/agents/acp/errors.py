"""Tells an outside agent's trouble with its provider from a failure of the ticket."""

import json
import re

from acp import RequestError

from shiftline.errors import Later, SharedFailure, ShiftlineError
from shiftline.models.failures import IN_FLIGHT, NO_CREDIT

AUTH_REQUIRED = RequestError.auth_required().code
# The protocol has one code for all of these, so agents put the provider's own code in the error's data or message.
# The patterns are matched without regard to case, spaces, hyphens and underscores.
_LOGIN = re.compile(
    r"unauthorized|authentication(error|failed|required)|providerauth|invalid(x)?apikey|incorrectapikey"
    r"|apikeynotvalid|token(has|is)?(expired|revoked)|pleaserun/login|notloggedin"
)
_CREDIT = re.compile(r"insufficientquota|creditbalance|billingerror|spendlimit|specifiedapiusagelimits|quotaexceeded\.")
_OUTAGE = re.compile(
    r"overloaded|ratelimit|usagelimit|hityourlimit|resourceexhausted|toomanyrequests|servererror|serviceunavailable"
    r"|atcapacity|highdemand|connection(error|failed)|unabletoconnect|streamdisconnected|toomanyfailedattempts"
    r"|requesttimedout|fetchfailed|econnreset|econnrefused|etimedout|enotfound"
)
_STATUS = re.compile(r"(?:apierror|status(?:code)?)\W{0,3}([45]\d\d)")
# Some agents pass the provider's error on as their own last words, and end their turn as if they had finished.
_SPOKEN_ERROR = re.compile(
    r"API Error: |unexpected status \d{3}|exceeded retry limit|stream disconnected before completion"
    r"|Selected model is at capacity|We're currently experiencing high demand"
)


def trouble_in_error(error: RequestError) -> ShiftlineError | None:
    """The exception for a provider error that any ticket would meet, or None if it may be this ticket's own."""
    if error.code == AUTH_REQUIRED:
        return cannot_log_in(describe(error))
    # Gemini's agent uses the provider's HTTP status as the code.
    return _trouble(describe(error), f"{error} {json.dumps(error.data)} status {error.code}")


def trouble_in_words(said: str) -> ShiftlineError | None:
    last = said.strip().rpartition("\n\n")[2]
    return _trouble(last[:300], last) if _SPOKEN_ERROR.match(last) else None


def cannot_log_in(reason: str) -> SharedFailure:
    advice = "Name its key in outside.secrets, or renew that key. outside.auth_method chooses how it logs in."
    return SharedFailure("outside:login", "The outside agent cannot log in to its provider.", f"{reason}\n\n{advice}")


def describe(error: RequestError) -> str:
    """The error's message with its details, since the message alone is often just "Internal error"."""
    more = error.data.get("message") or error.data.get("details") if isinstance(error.data, dict) else error.data
    return " ".join((f"{error}: {more}" if more else str(error)).split())[:300]


def _trouble(reason: str, evidence: str) -> ShiftlineError | None:
    words = re.sub(r"[\s_-]", "", evidence.lower())
    status = int(found[1]) if (found := _STATUS.search(words)) else None
    if status == 402 and IN_FLIGHT.search(evidence):
        status = 429
    elif _CREDIT.search(words) or NO_CREDIT.search(evidence) or status == 402:
        return SharedFailure("outside:credit", "The outside agent's account is out of credit or at its limit.", reason)
    if status in (401, 403) or (status is None and _LOGIN.search(words)):
        return cannot_log_in(reason)
    if (status in (408, 429) or status >= 500) if status else _OUTAGE.search(words):
        return Later(f"The outside agent's provider is not available: {reason.rstrip('.')}.")
    return None
