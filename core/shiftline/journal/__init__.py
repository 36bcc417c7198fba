"""The append-only event log, its types and its views."""
