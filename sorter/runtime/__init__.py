"""The pipeline with a clock and a board: deadlines, outcomes, devices, trust and arming."""
