"""The solvers' steps with a kernel. Only runs that have one import this package, since it needs SciPy."""
