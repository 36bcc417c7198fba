"""The only code that knows the shapes in which earlier releases stored things.

A migration is a module here with a function `migrate(stored: StoredEvents) -> None`. It works on plain JSON data, and
imports no event class, since those go on changing. A journal records the names of the migrations that it has had.

The events change in one transaction. A migration that changes other files must be safe to repeat.
"""

# They run in this order. Add a new one at the end, and never rename or edit one that was released.
MIGRATIONS: list[str] = [
    "decision_titles",
    "recorded_bases",
    "transcript_replies",
    "personal_visits",
    "state_folder_owner",
    "typed_requests",
    "proof_kinds",
    "stage_results",
    "call_models",
]
