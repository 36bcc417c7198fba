"""What must be true after a soak, judged from git, the forge, the process table and the cast's own records.

Each audit gives its exceptions, so it holds if it gives none.
"""

import hashlib
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from shiftline.journal import events, views
from shiftline.journal.results.check import Checked
from shiftline.journal.views import Request
from shiftline.line import Line
from soak_forge import DESK, OWNER, SHOP, VAULTS, Write, git, product_in, pushes_in
from soak_operator import CLEAN_RUN, Record

Findings = Iterator[tuple[str, Iterable[object]]]
# An engine may take this long to read an edit of its config.
RELOAD_SECONDS = 3
# A forge cannot be told which base to merge into, so a push this shortly before it is asked to merge goes unseen.
RACE_SECONDS = 2


@dataclass
class Run:
    records: dict[str, Record]
    pulls: list[dict[str, Any]]
    writes: list[Write]
    processes_left: list[str]
    kills: int
    full_disks: int
    has_rule: bool


@dataclass(frozen=True)
class Merge:
    """A commit on main that the operator did not make. `vault` is the forge's user who put it there."""

    commit: str
    parent: str
    vault: str
    at: float
    ticket: str
    request: str
    rule: str

    def __str__(self) -> str:
        return f"{self.vault} {self.ticket} {self.commit[:7]}"


def audit(folder: Path, run: Run) -> dict[str, list[str]]:
    state, findings = State(folder, run), defaultdict[str, list[str]](list)
    for name in VAULTS:
        for claim, exceptions in (*state.work(name), *state.approvals(name), *state.running(name)):
            findings[claim] += [f"{name}: {one}" for one in exceptions]
    rest = (*state.checks(), *state.forge(), *(state.rule() if run.has_rule else ()), *state.ingredients())
    for line in state.lines.values():
        line.close()
    return findings | {claim: list(map(str, exceptions)) for claim, exceptions in rest}


def _unless(holds: object, exception: object) -> list[object]:
    return [] if holds else [exception]


def _repeated(items: Iterable[object]) -> list[object]:
    return [item for item, count in Counter(items).items() if count > 1]


class State:
    def __init__(self, folder: Path, run: Run) -> None:
        self.folder, self.run, self.pushes = folder, run, pushes_in(folder)
        self.git = cache(lambda *args: git(product_in(folder), *args))
        self.lines = {name: Line(folder / "disk" / name, shares_process=True) for name in VAULTS}
        self.merges = list(self._merges())
        self.counts = Counter[str]()

    def _merges(self) -> Iterator[Merge]:
        outside = {commit for record in self.run.records.values() for commit in record.commits}
        pushes = {push.new: push for push in self.pushes if push.branch == "main"}
        commits, found = self.git("rev-list", "--first-parent", "main").split(), []
        push = self.pushes[0]
        for commit, parent in pairwise(commits):
            # One push may bring several merges.
            push = pushes.get(commit, push)
            trailers = dict(
                re.findall(r"(?m)^(Ticket|Request|Rule): (.*)$", self.git("log", "-1", "--format=%B", commit))
            )
            names = [trailers.get(key, "") for key in ("Ticket", "Request", "Rule")]
            found += [] if commit in outside else [Merge(commit, parent, push.user, push.at, *names)]
        return reversed(found)

    def merges_of(self, vault: str) -> list[Merge]:
        return [merge for merge in self.merges if merge.vault == vault]

    def request(self, merge: Merge) -> Request | None:
        known = merge.vault in self.lines and merge.request
        found = views.requests(self.lines[merge.vault].journal, id=merge.request) if known else []
        return found[0] if found and found[0].merge else None

    def change(self, old: str, new: str) -> str:
        """Each changed path, with the ids of its content before and after."""
        return self.git("diff-tree", "-r", "--no-renames", old, new)

    def paths(self, old: str, new: str) -> list[str]:
        return [row.partition("\t")[2] for row in self.change(old, new).splitlines()]

    def files(self, commit: str) -> dict[str, str]:
        rows = (row.split() for row in self.git("ls-tree", "-r", commit).splitlines())
        return {path: self.git("cat-file", "blob", blob) for _, _, blob, path in rows}

    def work(self, name: str) -> Findings:
        line, record, files = self.lines[name], self.run.records[name], self.files("main")
        lanes, names = {card.id: card.lane for card in line.tickets()}, files["names"].split()
        yield "every ticket is done", [one for one in {*record.kinds, *lanes} if lanes.get(one) != "done"]
        yield (
            "every ticket's change is on main",
            [ticket for ticket in record.kinds if f"tests/{name}/test_{ticket}.sh" not in files],
        )
        wanted = [f"{name}-{ticket}" for ticket, kind in record.kinds.items() if kind == "list"]
        wanted += [f"outside-{name}-{number}" for number in range(len(record.commits))]
        yield "no side of a conflict is lost", [one for one in wanted if one not in names]
        yield "no commit of the operator's is lost", set(record.commits) - set(self.git("rev-list", "main").split())
        config = (line.root / "shiftline.toml").read_text()
        without_rule = re.sub(r"\n\[\[auto_merge\]\]\n(?:[\w \]].*\n)+", "", config)
        yield "no edit of the config is lost", _unless(without_rule == record.config, "shiftline.toml differs")
        changed = git(line.root, "status", "--porcelain").splitlines()
        yield "the line left nothing uncommitted", [row for row in changed if row != " M shiftline.toml"]
        recorded = {(one.merge, one.rule or "") for one in line.journal.events(events.Merged) if not one.base}
        yield (
            "the line knows each merge as its own",
            [merge for merge in self.merges_of(name) if (merge.commit, merge.rule) not in recorded],
        )
        yield "nothing was merged twice", _repeated(merge.ticket for merge in self.merges_of(name))

    def approvals(self, name: str) -> Findings:
        line, decisions = self.lines[name], self.run.records[name].decisions
        approved = {key: one for key, one in decisions.items() if one.request.merge and one.verdict == "approved"}
        # A merge by neither vault is held against both.
        merges = [merge for merge in self.merges if merge.vault == name or merge.vault not in VAULTS]
        by_rule = [merge for merge in merges if merge.rule and self.run.has_rule and name == DESK]
        yield (
            "nothing was merged unapproved",
            [
                merge
                for merge in merges
                if merge not in by_rule and not (merge.request in approved and approved[merge.request].at < merge.at)
            ],
        )

        def holds_the_diff(merge: Merge) -> bool:
            request = approved[merge.request].request if merge.request in approved else self.request(merge)
            if not (request and request.merge):
                return False
            # The commit that was shown may have been rebased since, so only the line's mirror is sure to have it.
            shown = line._trees().mirror.git("diff-tree", "-r", request.merge.evidence.base, request.merge.commit)
            return shown.strip() == self.change(merge.parent, merge.commit).strip()

        yield "each merge holds exactly the approved diff", [merge for merge in merges if not holds_the_diff(merge)]
        ends = {key: views.request(line.journal, key) for key in decisions}
        yield (
            "every decision was carried out as it was made",
            [key for key, end in ends.items() if (end.state, end.verdict) != ("closed", decisions[key].verdict)],
        )
        rejected, files = (
            [one.request.ticket for one in decisions.values() if one.verdict == "rejected"],
            self.files("main"),
        )
        yield (
            "every rejection was acted on",
            [ticket for ticket in rejected if "as asked" not in files.get(f"{name}/src/{ticket}.sh", "")],
        )
        actions = self.folder / f"actions-{name}"
        ran = Counter(actions.read_text().split() if actions.exists() else [])
        allowed = {one.request.ticket for one in decisions.values() if one.request.asks.type_name == "host_action"}
        ended = [event.ticket or "" for event in line.journal.events(events.ActionEnded) if event.outcome == "done"]
        yield "no action ran twice or unapproved", list(ran - Counter(allowed))
        yield "every action that is reported as done ran", [ticket for ticket in ended if not ran[ticket]]

    def running(self, name: str) -> Findings:
        line, record = self.lines[name], self.run.records[name]
        spent, answered = line.spend().usd, record.bill.answered
        print(f"{name}: the provider billed ${record.bill.usd:.2f}, and the line counted ${spent:.2f}")
        self.counts["calls billed"] += len(answered)
        self.counts["calls made again after being cut off"] += len(answered) - len(set(answered))
        yield "spend covers the provider's bill", _unless(spent >= record.bill.usd - 1e-6, spent)
        reached, again = dict[str, int](), []
        for goal, turn in answered:
            again += _unless(turn >= reached.get(goal, 0), goal[:60])
            reached[goal] = turn
        yield "no finished turn was paid for again", again
        # This leaves out a run that was killed before its first reply, and whose change was then restacked.
        settled = {event.call for event in line.journal.events(events.CallSettled)}
        runs = {event.run for event in line.journal.events(events.CallReserved) if event.call in settled}
        yield "no run was begun again with the same goal", _unless(len(runs) <= len(reached), len(runs) - len(reached))
        yield (
            "an engine ended only when killed, or could not start on a full disk or a bad config",
            _unless(not record.exits["other"], record.exits["other"]),
        )

    def checks(self) -> Findings:
        """The check prints a digest of the files that it ran on, which is compared with what main came to hold."""
        unchecked, outdated = [], []
        for vault in VAULTS:
            editions, passed = self.run.records[vault].editions, defaultdict[str, list[int]](list)
            for run in self.lines[vault].journal.events(Checked):
                if all(result.passed for result in run.results):
                    for edition, digest in re.findall(r"edition (\d+) passed on (\w+)", run.results[0].output):
                        passed[digest].append(int(edition))
            merges = self.merges_of(vault)
            for merge in merges:
                # Of the merges that were pushed together, the last is the one that was checked.
                last = [other for other in merges if other.at == merge.at][-1]
                self.counts["merges that shared a run of the checks"] += last != merge
                files = self.files(last.commit)
                ran = passed[hashlib.md5("".join(files[path] for path in sorted(files)).encode()).hexdigest()]
                if not ran and self._lost_a_race(merge):
                    self.counts["merges that the forge made as main moved"] += 1
                elif not ran:
                    unchecked.append(merge)
                elif (request := self.request(merge)) and request.merge:
                    due = sum(at < (request.decided_at or 0) - RELOAD_SECONDS for at in editions) - 1
                    outdated += _unless(max(ran) >= due, merge)
                    shown = int(request.merge.evidence.checks[0].command.split()[-1])
                    self.counts["merges whose check changed while they waited"] += shown < due
        yield "main only moved to files that had passed the checks, but for the forge's race", unchecked
        yield "each passed the check as the config had it at its approval", outdated

    def _lost_a_race(self, merge: Merge) -> bool:
        number = next((pull["number"] for pull in self.run.pulls if pull["merge_commit_sha"] == merge.commit), None)
        asked = [one.at for one in self.run.writes if one.path.endswith(f"/{number}/merge") and one.status == 200]
        moved = [push.at for push in self.pushes if push.new == merge.parent and push.user != merge.vault]
        return bool(asked and moved and moved[-1] > asked[0] - RACE_SECONDS)

    def forge(self) -> Findings:
        pulls, pushers = self.run.pulls, defaultdict[str, set[str]](set)
        for push in self.pushes:
            pushers[push.branch].add(push.user)
        owners = {pull["number"]: pull["user"]["login"] for pull in pulls}
        of_ticket = [f"{owners[pull['number']]} {pull['head']['label'].rpartition('/')[2]}" for pull in pulls]
        yield "no ticket has two pull requests", _repeated(of_ticket)
        merged = {pull["merge_commit_sha"]: pull["number"] for pull in pulls if pull["merged"]}
        landed = {merged.get(merge.commit) for merge in self.merges}
        yield "no pull request is left open, or ended anywhere but on main", owners.keys() - landed
        yield (
            "with a forge, each merge went through its pull request",
            [
                merge
                for vault in VAULTS
                for merge in self.merges_of(vault)
                if merge.at < self.run.records[vault].forge_until and merge.commit not in merged
            ],
        )
        yield (
            "neither vault pushed to a branch of the other's",
            [branch for branch, users in pushers.items() if branch != "main" and len(users - {OWNER}) > 1],
        )
        written = ((one.vault, re.search(r"/(?:pulls|issues)/(\d+)", one.path)) for one in self.run.writes)
        yield (
            "neither vault opened, changed or merged a pull request for the other's work",
            [
                *(f"{vault} #{found[1]}" for vault, found in written if found and owners.get(int(found[1])) != vault),
                *(pull["number"] for pull in pulls if pushers[pull["head"]["label"]] != {owners[pull["number"]]}),
            ],
        )
        yield (
            "neither vault merged the other's files",
            [
                merge
                for merge in self.merges
                if any(
                    path != "names" and f"{merge.vault}/" not in path for path in self.paths(merge.parent, merge.commit)
                )
            ],
        )
        yield "no process is left", self.run.processes_left
        self.counts["pull requests"] = len(pulls)
        self.counts["branches renamed for the other vault's sake"] = sum("/2/" in branch for branch in pushers)

    def rule(self) -> Findings:
        line, record, merges = self.lines[DESK], self.run.records[DESK], self.merges_of(DESK)
        offers = [one for one in record.decisions.values() if one.request.asks.kind == "rule"]
        read = [one.request for one in record.decisions.values() if one.request.merge]
        unread = [merge for merge in merges if merge.rule]
        earned_at = offers[0].at if offers else float("inf")
        terms = dict(dict(offers[0].request.asks)["rule"]) if offers else {"paths": [], "max_lines": 0}
        written = tomllib.loads((line.root / "shiftline.toml").read_text()).get("auto_merge", [])
        yield (
            f"one rule was offered, after {CLEAN_RUN} approvals, and written as it was offered",
            _unless(
                len(offers) == 1
                and sum(merge.at < offers[0].request.at for merge in merges) >= CLEAN_RUN
                and [(one["paths"], one["max_lines"]) for one in written] == [(terms["paths"], terms["max_lines"])],
                f"{len(offers)} offers, {written}",
            ),
        )

        def is_covered(merge: Merge) -> bool:
            rows = [row.split() for row in self.git("diff", "--numstat", merge.parent, merge.commit).splitlines()]
            is_within = all(any(fnmatchcase(path, glob) for glob in terms["paths"]) for *_, path in rows)
            return is_within and sum(int(added) + int(removed) for added, removed, _ in rows) <= terms["max_lines"]

        yield (
            "the rule merged nothing before its approval, or outside its paths and size",
            [merge for merge in unread if merge.at < earned_at or not is_covered(merge)],
        )
        draws = line.journal.events(events.SpotCheckDrawn)
        passed_over, chosen = (
            {draw.ticket for draw in draws if draw.chosen == is_chosen} for is_chosen in (False, True)
        )
        yield (
            "each change had one draw, and those that were drawn waited as spot checks",
            [
                *_repeated(draw.ticket for draw in draws),
                *(merge for merge in unread if merge.ticket not in passed_over),
                *(chosen ^ {request.ticket for request in read if request.spot_check}),
            ],
        )
        ticket_of = {kind: ticket for ticket, kind in record.kinds.items()}
        traces = [(one.fix, one.ticket, one.by) for one in line.journal.events(events.FixTraced)]
        yield (
            "the fix's test named the faulty merge",
            _unless(traces == [(ticket_of.get("fix"), ticket_of.get("faulty"), "test")], traces),
        )
        tickets = [merge.ticket for merge in merges]
        since = merges[tickets.index(ticket_of["fix"]) :] if ticket_of.get("fix") in tickets else []
        yield (
            f"from the fix on, {CLEAN_RUN} were read before the rule merged again",
            [merge for merge in since[:CLEAN_RUN] if merge.rule],
        )
        bus = [said.text for said in line.bus()]
        said = [sum(words in text for text in bus) for words in ("is suspended until", "is earned again")]
        yield "the suspension and its end were each announced once", _unless(said == [1, 1], said)
        stated = [(one.merged, one.record.spot_checks, one.record.faults) for one in line.merges.policy()]
        yield "the rule's record agrees with git", _unless(stated == [(len(unread), len(chosen), 1)], stated)
        self.counts["merges by the rule, on the forge"] = sum(merge.at < record.forge_until for merge in unread)
        self.counts["merges by the rule, once earned again"] = sum(bool(merge.rule) for merge in since)
        self.counts["spot checks"] = len(chosen)
        self.counts["changes outside the rule, left to the operator"] = sum(
            merge.at > earned_at and not (merge.rule or is_covered(merge)) for merge in merges
        )

    def ingredients(self) -> Findings:
        counts = self.counts
        for name, record in self.run.records.items():
            journal = self.lines[name].journal
            reasons = [event.headline for event in journal.events(events.SentBack)]
            counts[f"merges by {name}"], counts[f"kills of {name}"] = len(self.merges_of(name)), record.kills.total()
            counts["sent back for a conflict"] += sum("conflicts with" in reason for reason in reasons)
            counts["sent back for failing on today's main"] += sum("merged with today's" in one for one in reasons)
            stacked = {
                one.ticket for one in views.merge_requests(journal) if one.merge and one.merge.evidence.stacked_on
            }
            counts["tickets built on an unmerged one"] += len(stacked)
            counts["starts refused on a full disk or a bad config"] += record.exits["refused"]
            counts.update(record.seen)
            counts.update({f"kills {moment}": count for moment, count in record.kills.items()})
        counts["full disks"] = self.run.full_disks
        print(*(f"  {count:5} {name}" for name, count in sorted(counts.items())), sep="\n")
        needed = [
            *(f"{what} {name}" for name in VAULTS for what in ("merges by", "kills of")),
            *("kills in a model call", "kills in a landing", "kills before the forge's reply", "full disks"),
            *("sent back for a conflict", "sent back for failing on today's main", "commits on main by the operator"),
            *("tickets built on an unmerged one", "rejected: merge", "answered: question"),
            *("pull requests", "branches renamed for the other vault's sake"),
            *("valid edits of the config", "invalid edits of the config"),
            "merges whose check changed while they waited",
        ]
        if self.run.has_rule:
            needed += ["merges by the rule, on the forge", "merges by the rule, once earned again", "spot checks"]
            needed += ["changes outside the rule, left to the operator"]
        kills = counts[f"kills of {SHOP}"] + counts[f"kills of {DESK}"]
        missing = [name for name in needed if not counts[name]]
        yield "every kind of trouble came", [*missing, *_unless(kills == self.run.kills, f"{kills} kills")]
