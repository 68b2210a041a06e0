# Kurakin, Goodfellow and Bengio (2016): one step against many, untargeted against the least likely class.
# It downloads MNIST once.
#   advcli run experiments/mnist-iterative.yaml
dataset: {name: mnist, limit: 2000}
model: {kind: mlp, hidden: [256, 128]}
epsilon: {stop: 0.2, num: 21}
attack:
  - fgsm
  - bim
  - {kind: fgsm, target: least_likely}
  - {kind: bim, target: least_likely}
  - auto
certify: none
distances: true
