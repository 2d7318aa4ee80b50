"""Machines with hidden faults, to practise and judge calibration on."""
