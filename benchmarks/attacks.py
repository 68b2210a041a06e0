"""Attacks, on the same weights and rows as the peers."""

from functools import partial
from itertools import product

import torch

from benchmarks import peers
from benchmarks.common import curve, evaluate, network, report, rows_for, strength, sweep, timed

NETWORKS = ("plain", "hardened")
BATCHES = (250, 500, 1000, 2000)


def fastest(model, attacks, x, y, epsilon):
    """The peer and batch size that take least time at one ε."""

    def seconds(choice):
        peer, batch = choice
        return timed(partial(peers.accuracies, model, attacks[peer], x[:2000], y[:2000], [epsilon], batch), 2)[0]

    return min(product(attacks, BATCHES), key=seconds)


def race(name, count, norm, attack, family, sizes=(10,), repeats=1):
    model, (x, y) = peers.to_torch(network(name)), peers.images(*rows_for(name, count))
    attacks = family(model, norm)
    peer, batch = fastest(model, attacks, x, y, sweep(name, norm)[4])
    for size in sizes:
        epsilons = sweep(name, norm, size)
        theirs, left = timed(partial(peers.accuracies, model, attacks[peer], x, y, epsilons, batch), repeats)
        ours, run = timed(partial(evaluate, name, count, norm, epsilons, attack), 3)
        what = f"{name}, {norm}, {count} rows, {size} ε"
        report(what, ours, theirs, f"{peer}, batches of {batch}", strength(curve(run, attack), left))


def agreement():
    """`fgsm` and `bim` are the textbook's, so they should leave the same accuracy as the peers.

    In float32 the peers' cross-entropy rounds on confident rows and loses part of its gradient, so both are shown.
    """
    for name, norm, dtype in product(NETWORKS, ("linf", "l2"), (torch.float32, torch.float64)):
        model, (x, y) = peers.to_torch(network(name)).to(dtype), peers.images(*rows_for(name, 2000))
        run = evaluate(name, 2000, norm, epsilons := sweep(name, norm, 5), ["fgsm", "bim"])
        for method, attacks in (("fgsm", peers.fgsm(model, norm)), ("bim", peers.pgd(model, norm, random=False))):
            for peer in sorted(attacks.keys() - {"ART"}):
                left = peers.accuracies(model, attacks[peer], x.to(dtype), y, epsilons, 1000)
                gap = max(100 * (curve(run, method) - left), key=abs)
                print(f"  {name}, {norm}, {method}, less {peer} in {dtype}: {gap:+.2f} points at most", flush=True)


def pgd():
    for name, norm in product(NETWORKS, ("linf", "l2")):
        race(name, 2000, norm, "pgd", peers.pgd, (10, 50))


def fgsm():
    for name, norm in product(NETWORKS, ("linf", "l2")):
        race(name, 10000, norm, "fgsm", peers.fgsm, repeats=3)


def linear():
    for norm in ("linf", "l2", "l1"):
        race("linear", 10000, norm, "auto", peers.pgd)


def auto():
    """AutoAttack gets all rows in one batch, since it soon drops most of them."""
    for name, norm in [*product(NETWORKS, ("linf", "l2", "l1")), *product(["pgd-trained"], ("linf", "l2"))]:
        count = 500 if norm == "l1" else 1000
        model, (x, y), epsilons = peers.to_torch(network(name)), peers.images(*rows_for(name, count)), sweep(name, norm)
        theirs, left = timed(partial(peers.accuracies, model, peers.apgd(model, norm), x, y, epsilons, count))
        ours, run = timed(partial(evaluate, name, count, norm, epsilons, "auto"), 3)
        report(f"{name}, {norm}, {count} rows", ours, theirs, "APGD-CE + APGD-T", strength(curve(run, "auto"), left))
