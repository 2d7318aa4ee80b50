"""From items to valve pulses on the board."""
