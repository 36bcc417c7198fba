"""The stages that take a ticket from an idea to a merge request."""
