"""Holds a short conversation with each configured model, stored and replayed as a run's would be."""

import tempfile
import uuid
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from shiftline.agents.tools.files import ReadArguments
from shiftline.agents.turn import keep
from shiftline.config import Config
from shiftline.config.models import Model
from shiftline.context.transcript import Transcript
from shiftline.doctor.diagnosis import Diagnosis
from shiftline.errors import ShiftlineError
from shiftline.journal.store import Journal
from shiftline.models.budget import BudgetReached
from shiftline.models.caller import Caller
from shiftline.models.catalog import price_of, retirement_of
from shiftline.models.failures import ModelDeclined, ModelError, Refused
from shiftline.secrets import NO_SECRETS

_OPENING = [
    {"role": "system", "content": "This is a connection test. Follow the instructions, and be brief."},
    {
        "role": "user",
        "content": "Read README.md and NOTES.md, with two tool calls in the same reply. Then say what they hold.",
    },
]
_READ = ReadArguments.tool(lambda given: "1\tThe connection works.")
_NOTICE = timedelta(days=30)


def try_model(journal: Journal, config: Config, name: str) -> Iterator[Diagnosis]:
    model, label = config.model(name), f"model {name}"
    if (retires := retirement_of(model)) and retires <= date.today() + _NOTICE:
        text = f"{model.name} {'is past its retirement date,' if retires <= date.today() else 'retires on'} {retires}"
        yield Diagnosis(label, "warning", text, f"Name a newer model under [models.{name}].")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"doctor-{uuid.uuid4().hex[:8]}.jsonl"
        try:
            transcript = _converse(Caller(journal), config, model, path)
        except BudgetReached as error:
            raise ShiftlineError(f"{model.name} was not tried. {error}\nRaise that limit under [budget].") from None
        except ModelError as error:
            remedy = _remedy(error, replaying=Transcript(path, NO_SECRETS).turns > 0)
            raise ShiftlineError(f"{error}\n{remedy} This model's settings are under [models.{name}].") from None
    replies = [entry for entry in transcript.entries if "call" in entry]
    calls = len(replies[0]["message"].get("tool_calls", []))
    if calls:
        how = "in parallel" if calls > 1 else "one at a time"
        yield Diagnosis(label, "ok", f"{model.name} answers and calls tools, {how}, and accepts its replies back")
    elif replies[0]["cut_short"]:
        text = f"{model.name} reached the output limit of {replies[0]['max_tokens']:,} tokens before it called a tool"
        yield Diagnosis(label, "warning", text, f"Raise max_output_tokens under [models.{name}].")
    else:
        yield Diagnosis(label, "warning", f"{model.name} answers, but did not call the tool it was asked to")
    if "input_tokens" not in replies[-1]["call"]:
        yield Diagnosis(label, "warning", "it reports no usable token counts, so each call counts at its worst case")
    if price_of(model) is None:
        advice = f"Under [models.{name}], set price = {{ input = …, output = … }} in dollars a million tokens."
        yield Diagnosis(label, "warning", "its price is unknown, so tokens cap it and not money", advice)


def _converse(caller: Caller, config: Config, model: Model, path: Path) -> Transcript:
    """Two turns. The second is built from the file, as after a restart, and sends the first reply back."""
    transcript = Transcript(path, NO_SECRETS)
    transcript.begin(_OPENING, [_READ.declaration])
    _take_turn(caller, config, model, transcript)
    if calls := transcript.unanswered():
        for call in calls:
            transcript.answer(call, _READ.function(call), None)
        transcript = Transcript(path, NO_SECRETS)
        _take_turn(caller, config, model, transcript)
    return transcript


def _take_turn(caller: Caller, config: Config, model: Model, transcript: Transcript) -> None:
    prompt = transcript.window.prompt(transcript.path.stem, None)
    while not caller.call_once(config, model, prompt, partial(keep, transcript)):
        continue


def _remedy(error: ModelError, replaying: bool) -> str:
    if error.blames_output_limit and isinstance(error, Refused):
        return "Lower max_output_tokens."
    if error.remedy:
        return error.remedy
    if isinstance(error, ModelDeclined):
        return "It declined a harmless test, so check the account's content filter, or choose another model."
    if replaying:
        return (
            "The key and the name work, but the server rejects its own reply when that is sent back, so every run "
            "would fail on its second turn. Check any gateway in between, or choose another model."
        )
    return "Check options and endpoint against what the server accepts."
