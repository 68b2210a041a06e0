"""What attacks and proofs share: the problem, the referee, the search along ε, and bounds on rounding."""
