"""What goes to a product that is elsewhere, and what a local product's upstream has."""

from shiftline.config.product import ProductSettings
from shiftline.git import Git
from shiftline.repo.source import ProductRepository
from shiftline.repo.upstream import behind_upstream
from world import SUBMIT, commit, git, put, write


def test_unread_code_goes_to_a_remote_product_only_for_what_needs_it(world, model):
    world.use_bare_product()

    def holds(request):
        return request.asks.commit in git(world.bare, "cat-file", "--batch-all-objects", "--batch-check")

    first = world.build()
    assert not holds(first) and not first.merge.evidence.pushed
    world.line.merges.take("T-1")
    assert holds(first)

    model.developer = [put("T-1.txt", "reworked\n"), SUBMIT]
    world.settle(first.id, "rejected", "Again")
    world.line.tick()
    [reworked] = world.line.inbox()
    assert not holds(reworked)
    assert world.settle(reworked.id).outcome == "done" and holds(reworked)

    world.configure(live={"staging": "true"})
    assert holds(world.build(put("T-2.txt", "made\n"), SUBMIT))


def test_a_checkout_with_a_hook_that_follows_a_push_is_not_private(tmp_path):
    commit(tmp_path / "product", {"a.txt": "a\n"})
    source = ProductRepository(ProductSettings(repo=str(tmp_path / "product")), Git(tmp_path / "mirror.git"))
    assert source.is_private()
    write(tmp_path, {"product/.git/hooks/post-receive": "#!/bin/sh\ndeploy\n"})
    (tmp_path / "product/.git/hooks/post-receive").chmod(0o755)
    assert not source.is_private()


def test_a_base_that_is_behind_its_upstream_is_told_whether_or_not_that_was_fetched(tmp_path):
    commit(tmp_path / "origin", {"a.txt": "a\n"})
    git(tmp_path, "clone", "-q", "origin", "product")
    product = tmp_path / "product"
    source = ProductRepository(ProductSettings(repo=str(product)), Git(tmp_path / "state/mirror.git"))
    commit(product, {"b.txt": "ahead\n"})
    assert behind_upstream(source) == ""

    commit(tmp_path / "origin", {"c.txt": "c\n"})
    assert behind_upstream(source) == "behind origin/main"
    git(product, "fetch", "-q")
    (tmp_path / "origin").rename(tmp_path / "unreachable")
    assert behind_upstream(source) == "1 commit behind origin/main"
    git(product, "merge", "-q", "--no-edit", "origin/main")
    assert behind_upstream(source) == ""


def test_plan_doctor_and_the_card_say_that_the_base_is_behind(world, diagnose):
    git(world.folder, "clone", "-q", "product", "origin")
    git(world.product, "remote", "add", "origin", "../origin")
    commit(world.folder / "origin", {"later.txt": "later\n"})
    request = world.build()
    assert "behind origin/main" in world.view("show", request.id)
    assert "main is behind origin/main" in world.view("plan")
    assert [state for state, text in diagnose("upstream") if "behind origin/main" in text] == ["warning"]
