"""Measuring the light, the camera's place and its sharpness from the pictures, while sorting."""
