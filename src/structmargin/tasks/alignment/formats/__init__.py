"""Readers and writers of this task's file formats."""
