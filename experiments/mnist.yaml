# The quick start at full size: 60,000 training rows and 10,000 test rows.
# It downloads MNIST once.
#   advcli run experiments/mnist.yaml
dataset: mnist
model: [logistic, {kind: mlp, hidden: [256, 128]}]
epsilon: {stop: 0.2, num: 11}
alpha: [1.0, 0.5]
train: {epsilon: 0.1}
