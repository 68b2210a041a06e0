"""Each row's smallest breaking ε, against Foolbox's FMN and DDN. CPU time, on one thread.

The peers prove nothing, so the ratios are of a run without proofs. The time with the default proofs follows them.
"""

import time

import foolbox
import numpy as np
import torch

import advcli
from benchmarks import common, peers

ROWS = 300
STEPS = (100, 1000)
"""Foolbox's default, and the number in the papers of both attacks."""

NETWORKS = {
    "MNIST 784-100-100": {"dataset": "mnist", "model": {"kind": "mlp", "hidden": [100, 100]}, "train": {"epochs": 2}},
    "Fashion-MNIST 784-128, hardened": {
        "dataset": "fashion_mnist",
        "model": {"kind": "mlp", "hidden": [128]},
        "alpha": 0.5,
        "train": {"epochs": 2, "epsilon": 0.05, "attack": "fgsm"},
    },
}
PEERS = {
    "linf": {"FMN": foolbox.attacks.LInfFMNAttack},
    "l2": {"FMN": foolbox.attacks.L2FMNAttack, "DDN": foolbox.attacks.DDNAttack},
    "l1": {"FMN": foolbox.attacks.L1FMNAttack},
}


def cpu_timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def ours(file, x, labels, norm, certify="none"):
    keys = {"norm": norm, "epsilon": 0, "attack": "auto", "certify": certify, "distances": True, "jobs": 1}
    run = advcli.evaluate(file, x, labels, **common.UNIT_BOX, **keys)
    return np.array([np.inf if row["distance_high"] is None else row["distance_high"] for row in run.rows])


def theirs(attack, model, x, y, norm):
    x, y = peers.images(x, y)
    found = attack.run(foolbox.PyTorchModel(model, bounds=(0, 1)), x, y)
    lengths = (found - x).flatten(1).norm(float(peers.ORDERS[norm]), dim=1)
    return torch.where(model(found).argmax(1) != y, lengths, np.inf).numpy()


def distances(rows=ROWS, steps=STEPS, names=tuple(NETWORKS), proofs=True):
    torch.set_num_threads(1)
    for name in names:
        spec = NETWORKS[name]
        file = next((common.train(f"distances-{spec['dataset']}", spec, jobs=1)[0] / "models").iterdir())
        model, data = peers.to_torch(common.from_npz(file.read_bytes()).network), common.dataset(spec["dataset"])
        x, y = data.x_test[:rows], data.y_test[:rows].astype(np.int64)
        labels = np.array(data.classes)[y]
        ours(file, x[:10], labels[:10], "l2")  # Neither side's imports count.
        for norm, attacks in PEERS.items():
            seconds, found = cpu_timed(ours, file, x, labels, norm)
            right = found > 0
            for peer, attack in attacks.items():
                for count in steps:
                    their_seconds, other = cpu_timed(theirs, attack(steps=count), model, x, y, norm)
                    medians = f"Median {np.median(found[right]):.4g} against {np.median(other[right]):.4g}"
                    closer = f"theirs is over 1% closer on {(1.01 * other < found)[right].mean():.1%} of the rows."
                    common.report(
                        f"{name}, {norm}", seconds, their_seconds, f"{peer}, {count} steps", f"{medians}; {closer}"
                    )
            if proofs:
                print(f"  {name}, {norm}: {cpu_timed(ours, file, x, labels, norm, 'auto')[0]:.1f} s with proofs")


if __name__ == "__main__":
    distances()
