"""A kind of change has earned a standing rule, or a wider one, and the line offers it."""

from collections.abc import Iterator
from typing import Any, Self

from shiftline.config import CONFIG_NAME, Rule, load_config
from shiftline.errors import ShiftlineError
from shiftline.journal import views
from shiftline.journal.events import OfferSettled, RuleResumed, RuleTerms, Verdict
from shiftline.journal.evidence import ChangeKind
from shiftline.journal.opening import open_request, withdraw
from shiftline.journal.record import Record
from shiftline.journal.store import Journal
from shiftline.lifecycle.decision import Decision
from shiftline.merging.traces import record_causes
from shiftline.policy import earning, rules
from shiftline.policy.assurance import record_of
from shiftline.policy.installs import obstacles_to_install
from shiftline.policy.scope import terms_of
from shiftline.policy.track_record import TrackRecord
from shiftline.policy.tracking import notice_policy, track_record
from shiftline.requests.request_type import Choice, RequestCard, RequestType
from shiftline.rows import CardRow, text_row


class ListedChange(Record):
    request: str
    ticket: str
    title: str

    @classmethod
    def of(cls, request: views.Request) -> Self:
        return cls(request=request.id, ticket=request.ticket or "", title=request.asks.title)


class RuleOffer(RequestType):
    """`rule` takes the place of `narrower`, if there is one. `record` are the changes that earned it."""

    type_name: str = "rule"
    kind: str = "rule"
    earned_by: ChangeKind
    rule: RuleTerms
    narrower: RuleTerms | None = None
    record: list[ListedChange]
    would_merge: list[ListedChange] = []
    would_install: list[ListedChange] = []

    def choices(self) -> dict[Verdict, Choice]:
        writes = f"writes the rule into {CONFIG_NAME}, and the changes that it covers then merge unread"
        return {
            "approved": Choice(writes, self._adopt),
            "rejected": Choice(f"changes nothing, and asks again after {len(self.record)} more", self._refuse),
        }

    def card(self) -> RequestCard:
        waiting = _listed("Merges now", self.would_merge, "none of the waiting changes")
        installs = [_listed("Installs now", self.would_install)] if self.would_install else []
        terms = [*self._terms(), waiting, *installs]
        undo = f"{'edit' if self.narrower else 'delete'} the rule in {CONFIG_NAME}"
        return RequestCard(rows=terms, appendix=[_listed("You approved", self.record)], on_approval=terms, undo=undo)

    def as_it_is_now(self, journal: Journal) -> Self:
        rule = Rule.model_validate(self.rule.model_dump())
        installs = views.requests(journal, type_name="dependency", state="open")
        waiting = {
            "would_merge": rules.would_merge_now(journal, rule),
            "would_install": [one for one in installs if not any(obstacles_to_install(journal, rule, one))],
        }
        return self.model_copy(update={name: list(map(ListedChange.of, own)) for name, own in waiting.items()})

    def lapse(self, record: TrackRecord) -> str:
        """Why the offer no longer holds, if it does not."""
        run = {change.request for change in record.runs.get(self.earned_by, ())}
        if not run.issuperset(change.request for change in self.record):
            return "A fault, another model or another rule has come since this was offered."
        if record.rules.get(self.rule.name) != self.narrower:
            return f"The rule `{self.rule.name}` was edited after this was offered."
        is_suspended = self.narrower and record.state(self.rule.name).suspension
        return f"The rule `{self.rule.name}` is suspended." if is_suspended else ""

    def _terms(self) -> Iterator[CardRow]:
        rule, old = self.rule, self.narrower
        yield text_row("Rule", rule.name)
        marks = {path: "new" if old and path not in old.paths else "" for path in rule.paths}
        yield CardRow("Paths", [[(path, ""), (mark and f"  {mark}", "yellow")] for path, mark in marks.items()])
        was = f", in place of {old.max_lines}" if old and old.max_lines != rule.max_lines else ""
        yield text_row("Size", f"up to {rule.max_lines} changed lines{was}" if rule.max_lines else "any")
        if rule.visible:
            yield text_row("Pages", "it also merges changes that alter what a page shows", "yellow")
        if "dependency" in rule.kinds:
            yield text_row("Installs", "it also approves the install that comes before such a merge", "yellow")
        share = f"{rule.spot_check or 0:.0%} of its changes, drawn at random, still wait for you"
        yield text_row("Spot checks", f"{share}. A fault suspends the rule")

    def _refuse(self, decision: Decision) -> None:
        text = f"No rule was written. It is offered again after {len(self.record)} more clean changes in a row."
        decision.close(text, OfferSettled(kind=self.earned_by))

    def _adopt(self, decision: Decision) -> None:
        vault, journal = decision.vault, decision.journal
        with vault.locked():
            notice_policy(vault, journal)
            board = vault.board()
            record_causes(vault, journal, board, board.cards)
            # After a crash, the rule may be written already.
            if self.rule not in map(terms_of, load_config(vault.root).auto_merge):
                if reason := self.lapse(track_record(journal)):
                    decision.close(f"No rule was written. {reason}", outcome="void")
                    return
                self._write(decision)
            vault.history.finish()
            notice_policy(vault, journal)
        rules.apply_rules(vault, journal, load_config(vault.root))
        decision.close(f"The rule `{self.rule.name}` is in {CONFIG_NAME}.", OfferSettled(kind=self.earned_by))

    def _write(self, decision: Decision) -> None:
        from shiftline.config.rule_text import with_rule
        from shiftline.sandbox.settings import confirmed_edit

        vault, journal, name = decision.vault, decision.journal, self.rule.name
        if not self.narrower and any(rule.name == name for rule in load_config(vault.root).auto_merge):
            raise ShiftlineError(f"{CONFIG_NAME} now has another rule named `{name}`. Rename that one first.")
        if track_record(journal).state(name).suspension:
            # An earlier rule of this name was deleted while it was suspended.
            journal.append(RuleResumed(rule=name))
        stored = (vault.root / CONFIG_NAME).read_bytes().decode()
        text = with_rule(stored, name, self._settings())
        vault.history.wait_until_free()
        # The transaction keeps the engine from seeing the new config before it is known to be confirmed.
        with journal.transaction(), confirmed_edit(journal, vault.root, vault.secrets):
            if not vault.write(CONFIG_NAME, stored, text, f"Adopt the rule `{name}` ({decision.request.id})"):
                raise ShiftlineError(f"{CONFIG_NAME} was saved just now, so the rule was not written. Approve again.")

    def _settings(self) -> dict[str, Any]:
        """What is to be written: all of a new rule, or what a wider one changes. `paths` has only those to add."""
        new = self.rule.model_dump(exclude={"name"}, exclude_defaults=True)
        old = self.narrower.model_dump() if self.narrower else {"paths": []}
        changed = {key: value for key, value in new.items() if old.get(key) != value}
        return changed | {"paths": [path for path in self.rule.paths if path not in old["paths"]]}


def offer_rules(journal: Journal, taken: list[str]) -> None:
    """Withdraw the offers that have lapsed, and offer each rule that is earned. `taken` are the config's names."""
    # A first reading of the record is slow, and would keep every other writer waiting.
    track_record(journal)
    with journal.transaction():
        record, offered = track_record(journal), set()
        for request in views.unsettled(journal, type_name="rule"):
            offer = RuleOffer.model_validate(dict(request.asks))
            if request.state == "open" and (reason := offer.lapse(record)):
                withdraw(journal, offer.cause, reason)
            else:
                offered.add(offer.earned_by)
        for kind in record.runs.keys() - offered:
            if earned := earning.earned(record, kind, taken):
                open_request(journal, _offer_of(journal, record, earned).as_it_is_now(journal))


def _offer_of(journal: Journal, record: TrackRecord, earned: earning.Earned) -> RuleOffer:
    words, figures = earning.KIND_WORDS[earned.kind], record_of(record, earned.rule)
    detail = f"You approved these {len(earned.changes)} in a row, one at a time and unedited."
    return RuleOffer(
        cause=f"rule:{earned.kind}:{earned.changes[-1].request}",
        title=f"Widen the rule for {words}?" if earned.narrower else f"Merge {words} by rule?",
        detail=f"{detail} {figures.claim}",
        earned_by=earned.kind,
        rule=earned.rule,
        narrower=earned.narrower,
        record=[ListedChange.of(views.request(journal, change.request)) for change in earned.changes],
    )


def _listed(label: str, changes: list[ListedChange], if_none: str = "") -> CardRow:
    lines = [[(f"{change.request} {change.ticket} ", "bold"), (change.title, "")] for change in changes]
    return CardRow(label, lines or [[(if_none, "dim")]])
