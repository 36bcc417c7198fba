"""Calls to models, their prices and budgets."""
