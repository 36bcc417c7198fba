"""What the engine checks regularly, besides tickets. Each watcher has a file of its own."""
