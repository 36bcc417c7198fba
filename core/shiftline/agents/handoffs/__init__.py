"""The tools with which agents end their work on a ticket, and the checks that their arguments must pass."""
