"""What a person found in a lot: its random sample, the answers, bin samples, and the estimates from them."""
