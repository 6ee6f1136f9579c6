"""Errors, files and tables that every other package shares."""
