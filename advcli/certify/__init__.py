"""Proofs that no such point exists: the lower curve."""
