"""Compilation, SIMD and threads."""
