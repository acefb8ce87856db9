"""Simulated M-R pairs: scenes, a pane of glass, and a sensor."""
