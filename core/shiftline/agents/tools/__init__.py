"""The tools that agents call. A class's fields are its arguments, and its docstring is what the model reads."""
