"""What about a change needs the operator's eyes."""
