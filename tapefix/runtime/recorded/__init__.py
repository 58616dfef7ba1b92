"""The graph's second producer: the probe's records become values, and go to the same verdicts and rules."""
