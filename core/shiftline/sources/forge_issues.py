"""The forge's labelled issues, as a source of tickets."""

from shiftline.evidence.flags.secret_patterns import masked
from shiftline.forge.forges import ForgeClient
from shiftline.journal.events import LINE, IssueTaken
from shiftline.journal.store import Journal
from shiftline.lifecycle.moves import add_ticket
from shiftline.shell.calls import quoted
from shiftline.vault.lane import Lane
from shiftline.vault.store import MAX_TITLE_CHARS, Vault

_MOST_CHARS = 30_000


def take_issues(vault: Vault, journal: Journal, forge: ForgeClient) -> None:
    """Add a ticket for each new issue. It waits in the backlog, so no money is spent on text that nobody has read."""
    if not forge.settings.label:
        return
    taken = {event.url for event in journal.events(IssueTaken)}
    for issue in reversed(list(forge.issues(forge.settings.label))):
        # Renaming the repository changes the address of every issue.
        number = issue.url.rpartition("/")[2]
        if issue.url in taken or any(forge.issue_number(url) for url in taken if url.endswith(f"/{number}")):
            continue
        title, text = (masked(vault.secrets.redact(words.replace("\0", ""))) for words in (issue.title, issue.text))
        fields = {"lane": Lane.BACKLOG.value, "source": issue.url}
        card = add_ticket(vault, journal, title[:MAX_TITLE_CHARS], quoted(text[:_MOST_CHARS]), fields, LINE)
        journal.append(IssueTaken(ticket=card.id, url=issue.url))
