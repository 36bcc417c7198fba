"""Checks that a vault's config still names its product, before any command reads from it or writes to it."""

from collections.abc import Iterator

from shiftline.config import CONFIG_NAME, Config
from shiftline.errors import Fatal, ShiftlineError
from shiftline.identity.repository import has_work, is_same_repository, stamp_of_repository
from shiftline.identity.state import empty_state, mark_state_lost, notice_lost_state
from shiftline.journal import views
from shiftline.journal.events import Built, Merged, RunStarted, SentBack
from shiftline.journal.identity import Origin, ProductSet
from shiftline.journal.store import Journal
from shiftline.lifecycle import transitions
from shiftline.lifecycle.moves import void_and_move
from shiftline.log import ignoring
from shiftline.repo.mirror import Mirror
from shiftline.secrets import Secrets, without_login
from shiftline.trees.making import Trees
from shiftline.vault.lane import Lane
from shiftline.vault.store import Vault


class OtherRepository(Fatal):
    """`product.repo` names another repository than the one that the vault's work was built on."""


def confirm_product(vault: Vault, journal: Journal, trees: Trees, *, may_start_afresh: bool = False) -> None:
    """Raises unless the config names this vault's product. Then brings the journal in line with that product.

    With `may_start_afresh`, a copy of a vault that has done no work of its own becomes a new line for another product.
    """
    config, mirror = trees.config, trees.mirror
    notice_lost_state(journal)
    recorded = journal.latest(ProductSet)
    now = _as_configured(config, vault.secrets, mirror, recorded.accepted if recorded else "")
    was = recorded or now
    if not has_work(journal):
        if was.repo != now.repo:
            empty_state(journal)
    elif not _is_same(journal, trees, was, now):
        is_copy = _is_unused_copy(journal)
        if not (is_copy and may_start_afresh):
            raise OtherRepository(_refusal(was, now, is_copy))
        from shiftline.identity.copies import start_afresh, still_shared

        if shared := still_shared(vault, journal, config):
            raise OtherRepository(
                f"This copy of a vault is for {now.repo}, but its {shared} is still that of the vault for {was.repo}. "
                f"Change it or remove it in {CONFIG_NAME}."
            )
        start_afresh(vault, journal, now.repo)
    if recorded or may_start_afresh or has_work(journal):
        _record(vault, journal, now)
    if not all(map(mirror.git.resolve, _commits_in_use(journal))):
        # The mirror lacks a commit that the journal needs, so the state folder is older than the vault.
        mark_state_lost(journal)
    if (origin := Origin.of(journal)).behind:
        from shiftline.identity.catching_up import catch_up

        # A vault that has all of its own work can go on while the product cannot be reached.
        with ignoring(*([] if origin.lost_state else [ShiftlineError]), doing="compare the vault with its product"):
            catch_up(vault, journal, trees)


def accept_repository(vault: Vault, journal: Journal, config: Config, mirror: Mirror) -> None:
    """Record the operator's statement that `product.repo` names the same repository as before."""
    _record(vault, journal, _as_configured(config, vault.secrets, mirror, mirror.fetch_base()))


def _as_configured(config: Config, secrets: Secrets, mirror: Mirror, accepted: str) -> ProductSet:
    product, source = config.product, mirror.source
    upstream = source.upstream() if source.local else product.repo
    repo, upstream = (secrets.redact(without_login(address)) for address in (product.repo, upstream))
    upstream, stamp = "" if upstream == repo else upstream, stamp_of_repository(source.local)
    return ProductSet(repo=repo, base=product.base, upstream=upstream, accepted=accepted, stamp=stamp)


def _commits_in_use(journal: Journal) -> Iterator[str]:
    """The commits that a merge request is about, and those that a ticket's next stage will read."""
    yield from (commit for _, commit, _ in views.pending_landings(journal) if commit)
    for ticket in views.tickets_in(journal, Lane.BUILDING, Lane.BLOCKED):
        for entry in journal.entries([Built, SentBack, Merged], ticket=ticket, last=1):
            if isinstance(entry.event, Built):
                yield entry.event.commit


def _is_same(journal: Journal, trees: Trees, was: ProductSet, now: ProductSet) -> bool:
    try:
        return is_same_repository(journal, trees, was, now)
    except ShiftlineError as error:
        raise OtherRepository(
            f"This vault's work was built on {was.repo}. product.repo is now {now.repo}, which cannot be read: "
            f"{error}\nCheck product.repo and product.base."
        ) from None


def _is_unused_copy(journal: Journal) -> bool:
    """Whether the vault is a copy that has done no work of its own, and whose original still exists."""
    inherited = Origin.of(journal).inherited
    return bool(inherited) and not any(run.base for run in journal.events(RunStarted, after=inherited))


def _refusal(was: ProductSet, now: ProductSet, is_copy: bool) -> str:
    if was.repo == now.repo:
        before = f", a clone of {was.upstream}," if was.upstream else ""
        after = f", a clone of {now.upstream}," if now.upstream else ""
        cause = f"This vault's work was built on the repository{before} that was in {was.repo}. The one{after} that is "
        cause += "there now has none of that work."
    else:
        cause = f"This vault's work was built on {was.repo}, and product.repo now names another repository, {now.repo}."
    other = "`shiftline doctor` starts this copy afresh for it" if is_copy else "`shiftline init` makes it a vault"
    return (
        f"{cause}\nName the first one in product.repo again. If this is another product, {other}. "
        "If it is the same one, run `shiftline doctor --same-repository`."
    )


def _record(vault: Vault, journal: Journal, now: ProductSet) -> None:
    """Record the product, and void the requests that were made for another base branch."""
    was = journal.latest(ProductSet)
    for request in _made_for_another_base(journal, now.base, changed=bool(was and was.base != now.base)):
        evidence = request.merge.evidence if request.merge else None
        why = f"product.base is now {now.base}"
        text = f"{why}, and this request was made for {evidence.into if evidence else was and was.base}."
        with vault.locked():
            if views.unsettled(journal, id=request.id) and not views.is_landing(journal, request):
                void_and_move(vault, journal, request, text, transitions.RECHECKED, why)
    if was != now:
        journal.append(now)


def _made_for_another_base(journal: Journal, base: str, *, changed: bool) -> list[views.Request]:
    """The pending merges into another branch than `base`. Reverts name no branch, so all count if it `changed`."""
    rows = views.pending_landings(journal)
    stale = [name for name, _, into in rows if (into != base if into else changed)]
    return [views.request(journal, name) for name in stale]
