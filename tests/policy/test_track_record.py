"""The record of what people found, from events alone."""

import random
from itertools import count

import pytest

from shiftline.config import Rule
from shiftline.config.globs import within
from shiftline.journal import events as e
from shiftline.policy.assurance import fault_bound, record_of, suspension_text
from shiftline.policy.earning import earned, progress_of_kinds
from shiftline.policy.scope import terms_of
from shiftline.policy.spot_checks import approve_or_draw, held_back
from shiftline.policy.track_record import TrackRecord

MODELS = {"developer": "a", "tester": "a"}
CHECKED = e.RuleTerms(name="checked", paths=["src/**"], kinds=["behavior"], max_lines=50, spot_check=0.2)
PLAIN = CHECKED.model_copy(update={"name": "plain", "spot_check": None})


class Dice(random.Random):
    def __init__(self, chosen):
        self.chosen = chosen

    def random(self):
        return 0.19 if self.chosen else 0.2


class Past:
    def __init__(self, *rules):
        self.record, self.numbers = TrackRecord(), count(1)
        self.set(*rules)

    def add(self, *events):
        for event in events:
            self.record.apply(next(self.numbers), event)

    def set(self, *rules, **models):
        self.models = MODELS | models
        self.add(e.PolicySet(rules=rules, models=self.models))

    def open(self, ticket=None, **change):
        number = next(self.numbers)
        usual = {"kinds": ["behavior"], "paths": ["src/app.py"], "lines": 10, "models": self.models}
        change = e.Screened(ticket=ticket or f"T-{number}", request=f"R-{number}", **{"commit": "c"} | usual | change)
        self.add(change)
        return change

    def decide(self, change, verdict="approved", **how):
        self.add(e.RequestDecided(ticket=change.ticket, request=change.request, verdict=verdict, by="me", **how))

    def merge(self, change, **how):
        self.add(e.Merged(ticket=change.ticket, request=change.request, merge="m", **{"commit": "c"} | how))
        return change

    def approve(self, change, **how):
        self.decide(change, **how)
        return self.merge(change)

    def clean(self, times, **change):
        return [self.approve(self.open(**change)) for _ in range(times)]

    def edit(self, change):
        self.add(e.Built(ticket=change.ticket, commit="d", base="b", digest="", summary="", by=e.OPERATOR))

    def revert(self, change):
        self.add(e.Reverted(ticket=change.ticket, merge="m"))

    def trace(self, change):
        self.add(e.FixTraced(ticket=change.ticket, request=change.request, merge="m", fix="T-0", by="test"))

    def held(self, change, rule=CHECKED):
        return held_back(self.record, rule, change.ticket, change.request)

    def draw(self, chosen, rule=CHECKED, change=None):
        change = change or self.open()
        assert not self.held(change, rule)
        self.add(*approve_or_draw(self.record, rule, change.ticket, change.request, Dice(chosen)))
        return change

    def unread(self, rule=CHECKED):
        return self.merge(self.draw(False, rule), rule=rule.name)

    @property
    def progress(self):
        return list(map(str, progress_of_kinds(self.record)))

    def of(self, rule=CHECKED):
        return record_of(self.record, rule)


def test_twenty_in_a_row_earn_a_rule_for_their_folders_and_their_size():
    past = Past()
    past.clean(14, kinds=["dependency"])
    past.clean(18, paths=["src/a/x.py", "src/a/b/y.py", "tests/test_x.py"])
    past.clean(1, paths=["app/[id]/page.js", "NOTES.md", "Makefile", "!odd/z.py"], lines=44)
    assert past.progress == ["package updates: 14 of 20", "behavior changes: 19 of 20"]
    assert earned(past.record, "behavior") is None
    past.clean(1, paths=["src/a/z.py"])
    rule = Rule(**earned(past.record, "behavior").rule.model_dump())
    assert (rule.kinds, rule.max_lines, rule.spot_check, rule.visible) == (["behavior"], 44, 0.2, False)
    assert rule.paths == ["*.md", "/!odd/**", "Makefile", r"app/\[id]/**", "src/a/**", "tests/**"]
    assert within(rule.paths, ["src/a/new/x.py", "app/[id]/other.js", "README.md", "!odd/y.py"])
    for path in ("src/x.py", "app/i/page.js", "docs/x.md", "setup.py", "lib/tests/x.py"):
        assert not within(rule.paths, [path])


@pytest.mark.parametrize(
    ("happens", "clean"),
    [
        (lambda past, change: past.approve(change), 6),
        (lambda past, change: past.approve(change, batch=True), 5),
        (lambda past, change: past.decide(change), 5),
        (lambda past, change: past.merge(change, base="b"), 5),
        (lambda past, change: past.approve(past.open(kinds=["behavior", "style"])), 5),
        (lambda past, change: past.approve(past.open(models={"developer": "fallback"})), 5),
        (lambda past, change: past.approve(change.model_copy(update={"request": "R-ineligible"})), 5),
        (lambda past, change: past.decide(past.open(kinds=["docs"]), "rejected"), 5),
        (lambda past, change: (past.decide(change), past.approve(past.open(change.ticket, commit="rebased"))), 6),
        (lambda past, change: past.approve(past.open(change.ticket, commit="corrected")), 5),
        (lambda past, change: past.decide(change, "rejected"), 0),
        (lambda past, change: (past.decide(change), past.edit(change), past.approve(past.open(change.ticket))), 0),
        (lambda past, change: past.merge(change, base="b", commit="theirs"), 0),
        (lambda past, change: past.revert(past.approve(change, batch=True)), 0),
        (lambda past, change: past.trace(past.approve(change)), 0),
        (lambda past, change: (past.set(developer="b"), past.approve(change)), 0),
    ],
)
def test_only_an_approval_on_its_own_of_an_unedited_change_counts_and_a_fault_starts_again(happens, clean):
    past = Past()
    past.clean(5)
    happens(past, past.open())
    assert past.progress[0] == f"behavior changes: {clean} of 20"


def test_a_refused_offer_and_a_deleted_rule_need_twenty_more():
    past = Past()
    past.clean(25)
    past.add(e.OfferSettled(kind="behavior"))
    past.clean(19)
    assert earned(past.record, "behavior") is None
    past.clean(1)
    past.set(earned(past.record, "behavior").rule)
    past.clean(20)
    past.set()
    assert past.progress == ["behavior changes: 0 of 20"]


def test_changes_outside_an_earned_rule_earn_a_wider_one():
    past = Past()
    past.clean(20)
    rule = earned(past.record, "behavior").rule.model_copy(update={"spot_check": 0.5})
    past.set(rule)
    past.clean(5)
    past.clean(19, paths=["lib/x.py"])
    assert past.progress == ["behavior changes: 19 of 20 toward a wider rule"]
    past.clean(1, lines=70, visible=True)
    wider = earned(past.record, "behavior")
    assert wider.narrower == rule
    assert wider.rule == rule.model_copy(update={"paths": ["src/**", "lib/**"], "max_lines": 70, "visible": True})
    assert terms_of(Rule(**wider.rule.model_dump())) == wider.rule


def test_a_wider_rule_keeps_out_what_the_operator_has_left_out():
    own = CHECKED.model_copy(update={"name": "earned behavior changes", "paths": ["src/a/**", "!src/a/pay/**"]})
    past = Past(own)
    past.clean(20, paths=["src/a/pay/x.py"])
    assert earned(past.record, "behavior") is None
    past.clean(20, paths=["src/x.py"])
    paths = earned(past.record, "behavior").rule.paths
    assert within(paths, ["src/x.py", "src/a/x.py"]) and not within(paths, ["src/a/pay/x.py"])


def test_a_renamed_rule_keeps_its_record_and_its_suspension():
    past, names = Past(CHECKED), [CHECKED.model_copy(update={"name": name}) for name in ("second", "third", "checked")]
    merged = past.unread()
    past.set(names[0])
    past.set(names[1])
    past.revert(merged)
    for rule in names[::-1]:
        past.set(rule)
        assert "was reverted" in past.held(past.open(), rule) and (past.of(rule).merged, past.of(rule).faults) == (1, 1)


@pytest.mark.parametrize("clean", [19, 20])
def test_a_model_that_changed_while_a_rule_was_off_suspends_it_unless_it_was_earned_meanwhile(clean):
    past = Past(CHECKED)
    past.set()
    past.set(developer="b")
    past.clean(clean)
    past.set(CHECKED, developer="b")
    assert ("the developer got another model" in past.held(past.open())) == (clean < 20)


def test_a_rejected_spot_check_stops_every_checked_rule_that_covers_it():
    other = CHECKED.model_copy(update={"name": "other"})
    past = Past(CHECKED, other)
    being_pushed = past.draw(False)
    past.decide(past.draw(True), "rejected")
    past.merge(being_pushed, rule="checked")
    assert "was rejected" in past.held(past.open(), other) and past.of().to_look_at == [being_pushed.ticket]


def test_a_revert_suspends_a_rule_that_was_resumed_after_a_fix_was_traced_to_that_merge():
    past = Past(PLAIN)
    past.trace(merged := past.unread(PLAIN))
    past.add(e.RuleResumed(rule="plain"))
    past.revert(merged)
    assert "was reverted" in past.held(past.open(), PLAIN) and past.of(PLAIN).faults == 1


def test_a_ticket_is_drawn_once_and_no_other_rule_merges_a_spot_check():
    past = Past(CHECKED, PLAIN)
    again = past.open(past.draw(True).ticket)
    assert past.held(again) == past.held(again, PLAIN) == "it is a spot check"
    again = past.open(past.draw(False).ticket)
    (approval,) = approve_or_draw(past.record, CHECKED, again.ticket, again.request, Dice(True))
    assert (approval.verdict, approval.rule) == ("approved", "checked")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda past: past.decide(past.draw(True), "rejected"), "was rejected"),
        (lambda past: past.edit(past.draw(True)), "was edited"),
        (lambda past: past.revert(past.unread()), "was reverted"),
        (lambda past: past.trace(past.unread()), "the fix T-0 was traced to"),
        (lambda past: past.trace(past.approve(past.open())), "the fix T-0 was traced to"),
        (lambda past: past.set(CHECKED, tester="b"), "the tester got another model"),
    ],
)
def test_a_fault_or_a_new_model_suspends_a_rule_until_twenty_are_clean_in_a_row(fault, reason):
    past = Past(CHECKED)
    past.unread()
    past.approve(past.draw(True))
    doubtful = [past.unread().ticket, past.unread().ticket]
    fault(past)
    assert reason in past.held(past.open()) and past.of().to_look_at == doubtful
    assert suspension_text(past.record, CHECKED).endswith(f"deserve a look: {doubtful[1]}, {doubtful[0]}.")
    past.clean(19)
    past.decide(past.open(), "rejected")
    past.clean(19)
    past.clean(1, paths=["lib/x.py"])
    past.approve(past.open(), batch=True)
    assert past.held(past.open()).endswith("19 of 20 are clean again")
    past.clean(1)
    assert (past.held(past.open()), past.of().to_look_at) == ("", [])
    assert past.of().faults == (0 if "model" in reason else 1)


def test_a_spot_check_that_is_read_in_the_morning_does_not_vouch_for_the_rest_of_the_night():
    past = Past(CHECKED)
    past.unread()
    first, between, faulty, after, last = (
        past.draw(True),
        past.unread(),
        past.draw(True),
        past.unread(),
        past.draw(True),
    )
    past.approve(first)
    past.approve(last)
    past.decide(faulty, "rejected")
    assert (past.of().to_look_at, past.of().spot_checks) == ([between.ticket, after.ticket], 3)


def test_a_spot_check_whose_fault_was_overlooked_vouches_for_nothing():
    past = Past(CHECKED)
    before = past.unread()
    past.trace(past.approve(past.draw(True)))
    assert past.of().to_look_at == [before.ticket]


def test_only_the_models_of_a_rules_own_roles_matter_and_their_old_work_waits():
    docs = CHECKED.model_copy(update={"name": "docs", "kinds": ["docs"]})
    past = Past(CHECKED, docs, PLAIN)
    past.clean(30)
    old = past.open()
    past.set(CHECKED, docs, PLAIN, tester="b")
    assert [bool(past.of(rule).suspension) for rule in (CHECKED, docs, PLAIN)] == [True, False, False]
    assert (past.of().read, past.of().fault_bound) == (0, None)
    past.add(e.RuleResumed(rule="checked"))
    assert (past.held(old), past.held(old, PLAIN)) == ("the tester had another model on it", "")


def test_a_rule_without_spot_checks_stays_suspended_until_it_is_resumed():
    past = Past(PLAIN)
    past.revert(past.approve(past.open()))
    past.revert(past.unread(PLAIN))
    past.clean(25)
    assert "--resume" in suspension_text(past.record, PLAIN) and past.of(PLAIN).faults == 1
    past.add(e.RuleResumed(rule="plain"))
    assert not past.held(past.open(), PLAIN)


def test_the_bound_counts_only_what_a_person_read():
    past = Past(CHECKED)
    unread = [past.unread() for _ in range(100)]
    past.approve(past.draw(True), batch=True)
    past.clean(30, paths=["lib/x.py"])
    read = past.clean(19)
    assert past.of().fault_bound is None and past.of().sentence.endswith("too few to state a fault rate.")
    past.clean(39)
    past.approve(past.draw(True))
    assert past.of().sentence == (
        'The rule "checked" has merged 100 changes unread, with 1 random spot check and 0 faults found. Of the last 59 '
        "changes that it covers and a person read, none proved faulty, so with 95% confidence at most 5% of its "
        "changes are faulty, assuming that the work stays alike and that the reader finds the faults."
    )
    for change in unread[:9]:
        past.trace(change)
        past.revert(change)
    assert (past.of().faults, past.of().fault_bound) == (9, 0.0496)
    assert past.of().sentence.endswith("But 9 of its 100 unread merges proved faulty, which is more than that.")
    past.revert(read[0])
    assert (past.of().read, past.of().read_faults, past.of().fault_bound) == (59, 1, 0.0779)


@pytest.mark.parametrize(
    ("faults", "read", "bound"), [(0, 29, 0.0982), (0, 299, 0.01), (1, 100, 0.0466), (5, 20, 0.4556), (20, 20, 1)]
)
def test_the_bound_is_the_exact_one(faults, read, bound):
    assert fault_bound(faults, read) == bound


def test_a_record_belongs_to_all_of_a_roles_models_together():
    docs = CHECKED.model_copy(update={"name": "docs", "kinds": ["docs"]})
    policy = e.PolicySet(
        rules=[CHECKED, docs], models=MODELS, first_models={"developer": ["b"]}, routine_models={"developer": ["s"]}
    )
    past = Past()
    past.add(policy)

    def held(model, rule):
        return past.held(past.open(kinds=rule.kinds, models={"developer": model}), rule)

    assert [held(model, docs) for model in "sba"] + [held(model, CHECKED) for model in "ba"] == [""] * 5
    assert held("s", CHECKED) == held("x", docs) == "the developer had another model on it"
    past.add(policy.model_copy(update={"routine_models": {"developer": ["t"]}}))
    assert "got another model" in held("a", docs) and not held("a", CHECKED)
    for model in "tba" * 7:
        past.clean(1, kinds=["docs"], models={"developer": model})
    assert not held("t", docs)
    past.add(policy.model_copy(update={"first_models": {}}))
    assert "got another model" in held("a", CHECKED)
