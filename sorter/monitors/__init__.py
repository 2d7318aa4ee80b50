"""From observations to notices. No monitor reads a clock, so replay runs them too."""
