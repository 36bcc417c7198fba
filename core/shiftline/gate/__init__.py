"""Lane moves, requests, and carrying out the operator's decisions."""
