"""Timing polrr beside the plain version of the paper's method."""
