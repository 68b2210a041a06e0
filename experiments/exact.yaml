# An MLP whose curve is exact: a mixed-integer program decides each row that the attack and the bounds leave open.
dataset: digits
model: mlp
epsilon: {stop: 0.2, num: 11}
certify: exact
