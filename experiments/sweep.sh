#!/bin/sh
# Does a stronger penalty make logistic regression more robust? One run for each C, merged into one report.
#   sh experiments/sweep.sh
# The report goes to results/sweep, or to the folder that is given.
set -eu
runs=$(mktemp -d)
trap 'rm -rf "$runs"' EXIT

for c in 0.01 1 100 10000; do
  advcli run - --quiet --out "$runs/C=$c" --set "model.C=$c" <<SPEC
name: sweep
dataset: breast_cancer
model: {kind: logistic, name: logistic}
epsilon: {stop: 1.0, num: 11}
SPEC
done
advcli report "$runs"/* --out "${1:-results/sweep}"
