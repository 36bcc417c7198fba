import pytest

from world import SUBMIT, commit, git, proven, put


@pytest.mark.parametrize("bare", [False, True])
def test_a_shallow_product_is_built_reworked_merged_and_reverted(world, model, bare):
    commit(world.product, {"second": ""})
    whole = world.product.rename(world.folder / "whole")
    git(world.folder, "clone", "-q", "--depth=1", f"file://{whole}", "product")
    git(world.product, "remote", "remove", "origin")
    if bare:
        world.use_bare_product()
    product = world.bare if bare else world.product
    world.configure(product={"setup": "true"})
    first = world.build(*proven())
    assert first.merge.evidence.proof.proven

    commit(world.product, {"third": ""})
    if bare:
        git(world.product, "push", "-q", "origin", "main")
    model.developer = [put("T-1.txt", "again\n"), SUBMIT]
    world.reject(first.id, "Again.")
    world.line.tick()
    world.approve(world.line.inbox()[0].id)
    assert git(product, "show", "main:T-1.txt") == "again"
    world.line.revert("T-1")
    assert "T-1.txt" not in git(product, "ls-tree", "main")
    assert git(product, "rev-parse", "--is-shallow-repository") == "true"


def test_doctor_explains_a_partial_clone(world, diagnose):
    commit(world.product, {"README.md": "A second version.\n"})
    git(world.product, "config", "uploadpack.allowFilter", "true")
    whole = world.product.rename(world.folder / "whole")
    git(world.folder, "clone", "-q", "--filter=blob:none", f"file://{whole}", "product")
    whole.rename(world.folder / "unreachable")
    ((state, text),) = diagnose("git")
    assert state == "failed" and "partial clone" in text
