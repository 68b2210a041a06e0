dataset: digits
model: [logistic, mlp]
norm: linf
epsilon: {stop: 0.2, num: 11}
alpha: [1.0, 0.5]
train: {epsilon: 0.1}
