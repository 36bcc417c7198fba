"""A reviewer's findings: their commands, and what becomes of them across rework."""

from shiftline.demo.server import call
from shiftline.journal.results.review import Reviewed
from world import PASS, SUBMIT, proven, put

BROKEN = put("calc.sh", "add() { echo $((${1#-} + $2)); }\n")
NEGATIVE = ". ./calc.sh; echo got $(add -1 1); [ $(add -1 1) = 0 ]"
DEFECT = {"path": "calc.sh", "line": 1, "text": "A negative number loses its sign.", "check": NEGATIVE}
OPINION = {"path": "T-1.txt", "line": 1, "text": "This word could be clearer."}


def review(verdict, *findings, **more):
    return call("submit_review", verdict=verdict, findings=list(findings), **more)


def test_the_card_tells_a_reproduced_finding_from_an_opinion_and_shows_both_outputs(world, model):
    model.reviewer = [review("pass", DEFECT, OPINION)]
    shown = " ".join(world.view("show", world.build(BROKEN, *proven()).id).split())
    assert "loses its sign. (reproduced: its command fails on the change, and passes on the base)" in shown
    assert "could be clearer. (an opinion)" in shown
    assert "base: got 0" in shown and "change: got 2" in shown


def test_a_command_that_shows_no_defect_is_put_to_the_reviewer_and_then_marked(world, model):
    model.reviewer = [review("pass", DEFECT)]
    (finding,) = world.build(*proven()).merge.evidence.findings
    assert "they show no defect" in model.results("reviewer")[0]
    assert not finding.reproduction.reproduced


def test_a_finding_stands_while_its_command_fails_whatever_the_next_review_says(world, model):
    model.reviewer = lambda asked: (
        review("pass", fixed=[1]) if "<earlier_findings>" in asked.goal else review("rework", DEFECT)
    )
    model.developer = lambda asked: (
        [put("other.txt", "x\n"), SUBMIT] if "<sent_back>" in asked.goal else [BROKEN, SUBMIT]
    )
    evidence = world.build().merge.evidence
    assert NEGATIVE in model.to("developer")[-1].goal
    assert ([finding.text for finding in evidence.findings], evidence.result(Reviewed).fixed) == ([DEFECT["text"]], [])


def test_a_finding_whose_command_now_passes_is_shown_as_fixed(world, model):
    reviews = iter([review("rework", DEFECT), PASS])
    model.reviewer = lambda asked: next(reviews)
    mended = [put("calc.sh", "add() { echo $(($2 + $1)); }\n"), SUBMIT]
    model.developer = lambda asked: mended if "<sent_back>" in asked.goal else [BROKEN, SUBMIT]
    request = world.build()
    assert request.merge.evidence.findings == []
    assert "its command now passes" in " ".join(world.view("show", request.id).split())


def test_a_note_neither_repeats_nor_vanishes_until_the_reviewer_closes_it(world, model):
    model.reviewer = [review("pass", OPINION)]
    request = world.build(*proven())
    standing = []
    reworded = OPINION | {"text": "This word could be much clearer."}
    for number, said in enumerate([review("pass", reworded, reworded), PASS, review("pass", fixed=[1])]):
        world.reject(request.id, "Again.")
        model.developer, model.reviewer = [put("other.txt", f"{number}\n"), SUBMIT], [said]
        world.line.tick()
        (request,) = world.line.inbox()
        standing.append(len(request.merge.evidence.findings))
    assert (standing, len(request.merge.evidence.result(Reviewed).fixed)) == ([1, 1, 0], 1)
