"""The optimisation problem and its solvers. It knows no task."""
