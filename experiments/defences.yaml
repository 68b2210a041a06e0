# The five kinds of adversarial training, on one network and one plot.
# It downloads Fashion-MNIST once.
#   advcli run experiments/defences.yaml
dataset: fashion_mnist
model: {kind: mlp, hidden: [256, 128]}
epsilon: {stop: 0.15, num: 7}
alpha: [1.0, 0.5]
train: {epsilon: 0.1, attack: [auto, pgd, fgsm, trades, interval]}
attack: auto
