"""What a model is sent, and the record of it."""
