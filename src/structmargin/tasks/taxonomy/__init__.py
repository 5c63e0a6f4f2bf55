"""Nodes of a taxonomy."""
