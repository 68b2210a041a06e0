# α at the ε of Madry et al. (2018), where robustness has a real price.
# It downloads MNIST once.
#   advcli run experiments/mnist-alpha.yaml
dataset: mnist
model: {kind: mlp, hidden: [256, 128]}
epsilon: {stop: 0.3, num: 4}
alpha: [1.0, 0.75, 0.5, 0.0]
train: {epsilon: 0.3}
attack: auto
