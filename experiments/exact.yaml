# An MLP whose curve is exact: a mixed-integer program decides each row that the attack and the bounds leave open.
dataset: {name: digits, limit: 100}  # Remove the limit for all 450 rows, which takes a few minutes.
model: mlp
epsilon: {stop: 0.2, num: 11}
certify: exact
