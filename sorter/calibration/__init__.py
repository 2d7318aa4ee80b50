"""The calibration procedures."""
