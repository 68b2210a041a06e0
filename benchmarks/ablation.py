"""What each part of `auto` gains: the rows that it leaves unbroken, summed over the sweep, without that part."""

from dataclasses import replace
from unittest import mock

from advcli.attacks import auto
from advcli.attacks.schedule import HALVINGS, USUAL, schedule
from benchmarks.common import curve, evaluate, sweep, timed

ROWS = 1000
VARIANTS = {
    "all of it": {},
    "no blur": {"USUAL": schedule(effort=1, blur=0)},
    "no restarts": {"USUAL": [each for each in USUAL if not each.restarts]},
    "only the likeliest rival after one round": {
        "USUAL": [USUAL[0], *(replace(each, best=1, always=1) for each in USUAL[1:])]
    },
    **{f"{count} halvings": {"USUAL": USUAL[: 2 + 2 * count]} for count in range(HALVINGS)},
    "always the schedule for masked gradients": {"LUCKY_SHARE": -1},
}


def ablation():
    for name, changes in VARIANTS.items():
        seconds = left = 0
        with mock.patch.multiple(auto, **{"USUAL": USUAL, **changes}):
            for model in ("plain", "hardened"):
                for norm in ("linf", "l2", "l1"):
                    took, run = timed(lambda m=model, n=norm: evaluate(m, ROWS, n, sweep(m, n), "auto", jobs=1))
                    seconds += took
                    left += round(ROWS * curve(run, "auto").sum())
        print(f"  {name}: {left} rows left, in {seconds:.1f} s", flush=True)
