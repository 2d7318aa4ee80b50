"""From a lot's checked pictures to the thresholds that meet its contract, and to a ladder for sorting to grade."""
