"""Tensor maths of linear polarization. Angle planes are `(..., 4, H, W)`: 0, 45, 90, 135 deg."""
