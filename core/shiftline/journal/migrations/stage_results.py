"""Up to release 0.2.0, the fields of all stages lay side by side in a merge request's evidence."""

from shiftline.journal.migrations.stored import Data, StoredEvents

# The fields that each result takes from the evidence.
_FIELDS = {
    "Checked": ["checks"],
    "Measured": ["coverage"],
    "Reviewed": ["review", "findings", "fixed"],
    "Examined": ["proof", "marks"],
    "Previewed": ["held", "live"],
    "Browsed": ["browsing"],
    "SettledCriteria": ["unchecked", "changed_criteria"],
    "Work": ["by", "outside", "summary", "remaining", "unseen_images"],
}
_RENAMED = {"checks": "results", "review": "verdict"}
_WITHOUT_A_COMMIT = ("SettledCriteria", "Work")


def migrate(stored: StoredEvents) -> None:
    for opened in stored.each("RequestOpened"):
        if (evidence := opened.data.get("evidence")) and "results" not in evidence:
            _split(evidence, {"ticket": opened.ticket, "commit": opened.data["commit"]})


def _split(evidence: Data, change: Data) -> None:
    del evidence["pushed"]
    evidence["proof"] = evidence.get("proof") or {}
    # Release 0.1.0 recorded no claims, only the criteria that had no command.
    evidence["claims"] = evidence.get("claims") or [
        {"text": text, "state": "unverified", "how": "needs your eyes"} for text in evidence["unchecked"]
    ]
    testing = evidence.pop("testing", None)
    results = [{"type": "Testing", **testing}] if testing else []
    for name, keys in _FIELDS.items():
        fields = {_RENAMED.get(key, key): value for key in keys if (value := evidence.pop(key, None)) is not None}
        if fields:
            results.append({"type": name, **fields, **({} if name in _WITHOUT_A_COMMIT else change)})
    evidence["results"] = results
