"""The one litellm call, prices and budgets."""
