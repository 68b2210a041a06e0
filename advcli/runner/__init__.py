"""From a spec to results: plan, execution, cache and gates."""
