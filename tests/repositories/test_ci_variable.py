import pytest

from world import run


@pytest.mark.parametrize(("product", "seen"), [({}, "true"), ({"env": {"CI": "0"}}, "0"), ({"ci": False}, "unset")])
def test_ci_is_set_for_agents_and_checks_unless_the_vault_predates_it_or_overrides_it(world, product, seen):
    world.configure(product=product, checks={"tests": f'test "${{CI-unset}}" = {seen}'})
    assert world.try_tools(run("echo ${CI-unset}")) == [f"{seen}\n[exit 0]"]
