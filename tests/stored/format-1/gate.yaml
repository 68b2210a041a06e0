dataset: {name: breast_cancer, limit: 60}
model: logistic
epsilon: [0.1, 0.3]
attack: auto
