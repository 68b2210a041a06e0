# What does adversarial training buy, what does it cost, and does a little of it regularise?
#   advcli run experiments/alpha.yaml
dataset: digits
model: mlp
epsilon: {stop: 0.2, num: 5}
alpha: [1.0, 0.75, 0.5, 0.0]
train: {epsilon: [0.05, 0.15]}
attack: auto
certify: bounds  # Closing the band of 35 networks would take minutes.
seed: [0, 1, 2, 3, 4]
