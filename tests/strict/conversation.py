"""The models that tests talk to, and a conversation with one through the product's transcript and caller."""

from dataclasses import replace
from functools import partial

from shiftline.agents.tools.files import ReadArguments
from shiftline.agents.turn import keep
from shiftline.config import Config
from shiftline.config.models import Model
from shiftline.context.transcript import Transcript
from shiftline.journal import views
from shiftline.models.caller import Caller
from shiftline.secrets import NO_SECRETS
from strict.base import Answer

# None has an api_base, so each goes to the endpoint that a user's calls go to.
MODELS = {
    "anthropic": {"name": "anthropic/claude-sonnet-5-5"},
    "responses": {"name": "openai/gpt-5.5"},
    "chat": {"name": "openai/gpt-4.1"},
    "gemini": {"name": "gemini/gemini-3.1-pro-preview"},
    "openrouter": {"name": "openrouter/google/gemini-3.1-pro-preview"},
    "ollama": {"name": "ollama/qwen3", "window": 32768},
}
TWO_READS = Answer((("read", {"path": "calc.sh"}), ("read", {"path": "README.md"})), "I will read é\u2028both.")
OPENING = [{"role": "system", "content": "You test."}, {"role": "user", "content": "Read the files."}]


def settings(provider, **more):
    return {"api_key_env": "MODEL_KEY", **MODELS.get(provider, {"name": provider}), **more}


class Conversation:
    """Every turn reads the transcript from its file, as a resumed run does."""

    def __init__(self, journal, path):
        self.journal, self.path, self.caller = journal, path, Caller(journal)
        self.images = {}
        self.config = Config.model_validate(
            {"product": {"repo": "."}, "checks": {"tests": "true"}, "models": {"default": {"name": "unused"}}}
        )
        self.transcript.begin(OPENING, [ReadArguments.tool(str).declaration])

    @property
    def transcript(self):
        return Transcript(self.path, NO_SECRETS)

    @property
    def spend(self):
        return views.spend(self.journal)

    def turn(self, provider, cancelled=lambda: False, **more):
        """One call, with no waiting out of an error. Its tool calls are answered. Returns the reply's entry."""
        transcript, model = self.transcript, Model(**settings(provider, **more))
        prompt = replace(transcript.window.prompt("run-1", None), read_image=self.images.get)
        while not self.caller.call_once(self.config, model, prompt, partial(keep, transcript), cancelled):
            continue
        reply = transcript.entries[-1]
        calls = transcript.unanswered()
        shown = [{"label": name, "name": name, "type": "image/png", "width": 9, "height": 9} for name in self.images]
        for call in calls:
            transcript.answer(call, "A line of the file. " * 20, None, images=shown)
        if not calls:
            transcript.say("Go on.")
        return reply
