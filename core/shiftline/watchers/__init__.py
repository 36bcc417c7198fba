"""What the engine keeps an eye on besides tickets. Each watcher has a file of its own."""
