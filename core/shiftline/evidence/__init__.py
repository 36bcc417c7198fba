"""What code, and not a model, finds out about a change: proof, coverage and flags."""
