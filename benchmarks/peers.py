"""The same networks in torch, and each peer's attacks as functions (x, y, ε) → adversarial rows."""

import foolbox
import numpy as np
import torch
import torchattacks
from art.attacks.evasion import FastGradientMethod, ProjectedGradientDescentPyTorch
from art.estimators.classification import PyTorchClassifier
from pyautoattack import AutoAttack

ORDERS = {"linf": np.inf, "l2": 2, "l1": 1}


def to_torch(network):
    modules = [torch.nn.Flatten()]
    for layer in network.layers:
        dense = torch.nn.Linear(*layer.weight.shape)
        dense.weight.data, dense.bias.data = (
            torch.tensor(each).float().contiguous() for each in (layer.weight.T, layer.bias)
        )
        modules += [dense, torch.nn.ReLU()] if layer.activation else [dense]
    return torch.nn.Sequential(*modules).eval().requires_grad_(False)


def images(x, y):
    return torch.tensor(x).view(-1, 1, 28, 28), torch.tensor(y)


def accuracies(model, attack, x, y, epsilons, batch):
    correct = np.zeros(len(epsilons))
    for at, epsilon in enumerate(epsilons):
        for rows, labels in zip(x.split(batch), y.split(batch), strict=True):
            correct[at] += int((model(attack(rows, labels, epsilon).detach()).argmax(1) == labels).sum())
    return correct / len(y)


def _foolbox(model, attack):
    wrapped = foolbox.PyTorchModel(model, bounds=(0, 1))
    return lambda x, y, epsilon: attack.run(wrapped, x, y, epsilon=epsilon)


def _art(model, make):
    wrapped = PyTorchClassifier(model, torch.nn.CrossEntropyLoss(), (1, 28, 28), 10, clip_values=(0, 1))
    return lambda x, y, epsilon: torch.tensor(make(wrapped, epsilon, len(x)).generate(x.numpy(), y.numpy()))


def fgsm(model, norm):
    one_step = {"linf": foolbox.attacks.FGSM, "l2": foolbox.attacks.FGM}[norm]
    found = {
        "Foolbox": _foolbox(model, one_step()),
        "ART": _art(model, lambda net, e, batch: FastGradientMethod(net, ORDERS[norm], e, batch_size=batch)),
    }
    if norm == "linf":
        found["torchattacks"] = lambda x, y, epsilon: torchattacks.FGSM(model, epsilon)(x, y)
    return found


def pgd(model, norm, steps=40, random=True):
    """Foolbox's L1PGD and ART's are very weak under L1, so there the peer is Foolbox's sparse descent."""
    share, attacks = 2.5 / steps, foolbox.attacks
    if norm == "l1":
        return {"Foolbox": _foolbox(model, attacks.SparseL1DescentAttack(steps=steps))}
    descent = {"linf": attacks.LinfPGD, "l2": attacks.L2PGD}[norm]
    other = {"linf": torchattacks.PGD, "l2": torchattacks.PGDL2}[norm]

    def art(net, epsilon, batch):
        settings = {"max_iter": steps, "num_random_init": int(random), "batch_size": batch, "verbose": False}
        return ProjectedGradientDescentPyTorch(net, ORDERS[norm], epsilon, share * epsilon, **settings)

    return {
        "torchattacks": lambda x, y, epsilon: other(model, epsilon, share * epsilon, steps, random)(x, y),
        "Foolbox": _foolbox(model, descent(rel_stepsize=share, steps=steps, random_start=random)),
        "ART": _art(model, art),
    }


def apgd(model, norm):
    def attack(x, y, epsilon):
        suite = AutoAttack(model, norm=norm.capitalize(), eps=epsilon, seed=0, version="standard", device="cpu")
        suite.attacks_to_run = ["apgd-ce", "apgd-t"]
        return suite.run_standard_evaluation(x, y, batch_size=len(x))[0]

    return attack
