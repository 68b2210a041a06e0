"""Accuracy against the attacker's budget, bracketed by attacks and proofs."""

__version__ = "0.1.0"
