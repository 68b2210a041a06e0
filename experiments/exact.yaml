# An MLP whose curve is exact: branch and bound decides each row that the attack and the bounds leave.
#   advcli run experiments/exact.yaml
dataset: digits
model: mlp
epsilon: {stop: 0.2, num: 11}
certify: exact
