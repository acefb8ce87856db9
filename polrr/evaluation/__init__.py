"""Scores, reports, tables and pictures."""
