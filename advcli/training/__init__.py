"""Minimising α × the clean loss + (1 − α) × an adversarial loss, with Adam or as a convex problem."""
