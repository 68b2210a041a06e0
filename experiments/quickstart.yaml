# The README's first example: two models on digits, each trained plainly and against the attacker.
#   advcli run experiments/quickstart.yaml
dataset: digits
model: [logistic, mlp]
norm: linf
epsilon: {stop: 0.2, num: 11}
alpha: [1.0, 0.5]
train: {epsilon: 0.1}
