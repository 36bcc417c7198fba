"""One module per type of request. An effect imports what it needs when it runs, so that commands start quickly."""
