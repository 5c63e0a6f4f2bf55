"""Telling a homologue from its decoys by local alignment."""
