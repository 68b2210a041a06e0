"""The six-line spec as a torch and Foolbox script: four models, two attacks, a table and a figure, but no proofs."""

import sys
from itertools import product

import foolbox
import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from benchmarks.torch_loop import fit

if __name__ == "__main__":
    folder, epochs = sys.argv[1], int(sys.argv[2])
    x, y = load_digits(return_X_y=True)
    parts = train_test_split((x / 16).astype(np.float32), y, stratify=y, random_state=0)
    x_train, x_test, y_train, y_test = map(torch.tensor, parts)
    epsilons = np.linspace(0, 0.2, 11).tolist()
    figure, panels = plt.subplots(1, 2, figsize=(10, 4))
    for (panel, hidden), alpha in product(zip(panels, ([], [64]), strict=True), (1.0, 0.5)):
        model = foolbox.PyTorchModel(fit(x_train, y_train, hidden, alpha, 0.1, epochs, 67, 0.01), bounds=(0, 1))
        for attack in (foolbox.attacks.FGSM(), foolbox.attacks.LinfPGD()):
            accuracy = 1 - attack(model, x_test, y_test, epsilons=epsilons)[2].float().mean(1).numpy()
            print(hidden, alpha, type(attack).__name__, accuracy.round(3))
            panel.plot(epsilons, accuracy, label=f"{type(attack).__name__}, α = {alpha}")
        panel.legend()
    for ending in ("png", "svg"):
        figure.savefig(f"{folder}/accuracy.{ending}")
