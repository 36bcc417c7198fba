"""Making a vault and proving that it works: init and doctor."""
