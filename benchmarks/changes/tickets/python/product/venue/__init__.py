"""Meeting room hire and monthly billing."""
