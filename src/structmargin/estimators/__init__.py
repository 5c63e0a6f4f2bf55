"""Thin classes over the tasks: a core for each, with its parameters and methods, and its scikit-learn form."""
