"""From a spec's `dataset` and `threat` to a `Dataset` and the rules for its columns.

`load.load_dataset` reads from `sources/` or `tables/`, then joins, selects, checks and splits the rows.
`rules.resolve_threat` works out what may move, from `usage`, `categories`, `number_rules` and `units`.
"""
