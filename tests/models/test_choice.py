"""Which model gets which work."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pytest

from runs import checkout, new_run
from shiftline.agents.handoffs.work import SubmitWork
from shiftline.agents.loop import Opening, on_each_model, run_agent
from shiftline.agents.turn import _cheaper_writer
from shiftline.config.models import Model
from shiftline.context.blocks import Block
from shiftline.demo.server import Said
from shiftline.discovery.config_file import with_settings
from shiftline.discovery.propose import Proposal
from shiftline.discovery.providers import PROVIDERS
from shiftline.journal.events import MovedUp, PolicySet
from shiftline.models.catalog import price_of, retirement_of
from shiftline.roles import DEVELOPER, REVIEWER
from shiftline.vault.agents import read_agent
from world import SUBMIT, put, spec

SMALL, DEFAULT = "little", "scripted"


def with_small(world, **more):
    small = {"name": f"openai/{SMALL}", "api_base": world.address, "price": {"input": 0.1, "output": 0.2}}
    world.configure(models={"small": small | more})


def note(world, agent, model):
    path = world.vault / f"agents/{agent}.md"
    path.write_text(path.read_text().replace("model: default", f"model: {model}"))


def planned(world, *files):
    world.model.planner = [spec("grep -q fine README.md" if "README.md" in files else "test -f T-1.txt", files)]
    world.line.add("Make it", lane="idea")
    world.line.tick()
    return world.line.inbox()[-1]


def models_of(world, agent):
    return [asked.body["model"] for asked in world.model.to(agent) if not asked.turn]


def test_a_routine_change_starts_small_and_the_default_keeps_all_of_its_attempts(world):
    with_small(world)
    world.configure(budget={"attempts": 2}, checks={"tests": "! grep -q wrong README.md"})
    texts = iter(["wrong 1", "wrong 2", "A fine calculator."])
    world.model.developer = lambda asked: SUBMIT if asked.turn else put("README.md", next(texts) + "\n")
    request = planned(world, "README.md")
    assert models_of(world, "developer") == [SMALL, DEFAULT, DEFAULT] and models_of(world, "reviewer") == [DEFAULT]
    assert request.merge.models["developer"] == "openai/scripted"
    assert world.view("show", request.id, "--json")["models"]["developer"] == ["openai/little", "openai/scripted"]
    card = world.view("show", request.id, "--whole")
    assert "· little → scripted" in card and "openai/little, then openai/scripted (developer)" in card
    assert "the developer moves up from small to default: check `tests`" in world.said()
    assert world.events(PolicySet)[-1].routine_models == {"developer": ["openai/little"]}
    world.approve(request.id)
    (by_model,), (by_kind,) = world.line.report(by="model"), world.line.report(by="kind")
    assert (by_model.group, by_kind.group, by_kind.line_rework_rate) == ("openai/little → openai/scripted", "docs", 1)


def test_a_change_of_code_starts_on_the_default_and_any_agent_moves_up_when_it_gives_up(world):
    with_small(world)
    note(world, "reviewer", "[small, default]  # cheap first")
    world.model.before = lambda asked: asked.body["model"] == SMALL and Said(text="Hm.")
    request = planned(world, "T-1.txt", "calc.sh")
    assert models_of(world, "developer") == [DEFAULT] and models_of(world, "reviewer") == [SMALL, DEFAULT]
    assert [(move.agent, move.to) for move in world.events(MovedUp)] == [("reviewer", "default")]
    assert request.merge and "unreviewed" not in request.asks.flags


def test_a_run_without_a_ticket_moves_up_too(world):
    with_small(world)
    world.model.before = lambda asked: Said(text="Hm.") if asked.body["model"] == SMALL else SUBMIT
    hand_off = SubmitWork.tool(lambda work: work.summary)
    with checkout(world) as tree:
        run = new_run(world, tree=tree)
        agent = replace(run.agent, models=("small", "default"))
        run = replace(run, agent=agent, models=agent.first_models(run.config))
        said = on_each_model(run, lambda run: run_agent(run, lambda: Opening([Block("task", "Go.")]), [], hand_off))
    assert said == "Did it." and models_of(world, "developer") == [SMALL, DEFAULT]


def test_without_a_small_model_a_developer_keeps_its_own(world):
    world.configure(models={"local": {"name": "openai/local"}})
    note(world, "developer", "local")
    note(world, "reviewer", "small, default")
    config, vault = world.line.config(), world.line.vault
    assert list(read_agent(vault, DEVELOPER).ladder(config, routine=True)) == ["local"]
    assert list(read_agent(vault, REVIEWER).ladder(config).values()) == [config.models["default"]]


@pytest.mark.parametrize(
    ("small", "cached", "role", "writes"),
    [
        ({}, 9000, DEVELOPER, True),
        ({}, 0, REVIEWER, False),
        ({"window": 2000}, 0, DEVELOPER, False),
        ({"api_base": "http://127.0.0.1:9/v1"}, 0, DEVELOPER, False),
        ({"price": {"input": 0.8, "output": 1}}, 0, DEVELOPER, True),
        ({"price": {"input": 0.8, "output": 1}}, 9000, DEVELOPER, False),
    ],
)
def test_the_small_model_summarises_if_it_can_and_that_is_cheaper(world, small, cached, role, writes):
    with_small(world, **small)
    world.configure(models={"default": {"price": {"cache_read": 0.1}}})
    run = new_run(world)
    run = replace(run, agent=replace(run.agent, role=role))
    run.transcript.begin([{"role": "system", "content": "Go."}, {"role": "user", "content": "word " * 9000}], [])
    run.transcript.append({"call": {"cache_read_tokens": cached}})
    assert bool(_cheaper_writer(run, "small", run.transcript.window)) == writes


@pytest.mark.parametrize(
    ("model", "settings", "small"),
    [
        *((one.default, [], {"name": one.small, "api_key_env": one.key}) for one in PROVIDERS.values()),
        ("openai/gpt-6-sol", ["models.default.api_key_env=K"], {"name": "openai/gpt-6-luna", "api_key_env": "K"}),
        ("openai/gpt-5.5", ["models.small.name=ollama/qwen"], {"name": "ollama/qwen"}),
        ("openai/gpt-5.5", ["models.small="], None),
        ("openai/gpt-5.5", ["models.default.api_base=http://127.0.0.1:9"], None),
        ("anthropic/claude-haiku-5-5", [], None),
        ("openai/my-own", [], None),
        ("ollama/qwen", [], None),
        ("", [], None),
    ],
)
def test_init_proposes_a_small_model_only_where_it_knows_a_cheaper_one(model, settings, small):
    proposal = Proposal("https://example.com/shop.git", "main", model=model, settings=settings)
    assert with_settings(Path("vault"), proposal)["models"].get("small") == small


def test_init_proposes_only_models_with_a_price_and_no_retirement_in_sight():
    for provider in PROVIDERS.values():
        default, small = Model(name=provider.default), Model(name=provider.small)
        assert price_of(small).output < price_of(default).output / 2
        assert all((retirement_of(one) or date.max) > date.today() + timedelta(90) for one in (default, small))
