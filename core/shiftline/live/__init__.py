"""Whether a change is being served on staging or in production."""
