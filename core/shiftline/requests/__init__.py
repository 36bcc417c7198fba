"""The types of request, and the code that records and executes a decision."""
