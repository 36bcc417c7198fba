"""Release 0.1.0 did not record the request's title with a person's decision."""

from shiftline.journal.migrations.stored import StoredEvents


def migrate(stored: StoredEvents) -> None:
    titles = {opened.data["request"]: opened.data["title"] for opened in stored.each("RequestOpened", nested=False)}
    for decided in stored.each("RequestDecided"):
        if not decided.data["rule"]:
            decided.data.setdefault("title", titles[decided.data["request"]])
