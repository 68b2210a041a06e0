"""Answer one JSON file of questions in another. It runs in Marabou's own Python, which cannot import advcli."""

import json
import math
import sys
import time
from pathlib import Path

import numpy as np
from maraboupy import Marabou, MarabouCore


def _add_affine(query, inputs, weight, bias):
    """New variables that equal inputs @ weight + bias."""
    outputs = _add_variables(query, len(bias))
    for output, weights, constant in zip(outputs, weight.T, bias, strict=True):
        equation = MarabouCore.Equation()
        for variable, factor in zip(inputs, weights, strict=True):
            equation.addAddend(factor, variable)
        equation.addAddend(-1, output)
        equation.setScalar(-constant)
        query.addEquation(equation)
    return outputs


def _add_variables(query, count):
    first = query.getNumberOfVariables()
    query.setNumberOfVariables(first + count)
    return range(first, first + count)


def _rival_query(layers, low, high, label, rival):
    """Satisfiable if the rival's score reaches the label's somewhere in the box."""
    query = MarabouCore.InputQuery()
    query.setNumberOfVariables(0)  # A new query leaves the count uninitialised.
    values = _add_variables(query, len(low))
    for variable in values:
        query.markInputVariable(variable, variable)
        query.setLowerBound(variable, low[variable])
        query.setUpperBound(variable, high[variable])
    *hidden, (last_weight, last_bias) = layers
    for weight, bias in hidden:
        sums = _add_affine(query, values, weight, bias)
        values = _add_variables(query, len(sums))
        for before, after in zip(sums, values, strict=True):
            MarabouCore.addReluConstraint(query, before, after)
            query.setLowerBound(after, 0)
    weight, bias = last_weight[:, [rival]] - last_weight[:, [label]], last_bias[[rival]] - last_bias[[label]]
    (lead,) = _add_affine(query, values, weight, bias)
    query.markOutputVariable(lead, 0)
    query.setLowerBound(lead, 0)
    return query


def answer(layers, timeout, low, high, label, rivals):
    """Marabou's first answer other than "unsat", and the CPU seconds of solving. Each rival is a query."""
    seconds = 0
    for rival in rivals:
        query = _rival_query(layers, low, high, label, rival)
        options = Marabou.createOptions(verbosity=0, timeoutInSeconds=max(1, math.ceil(timeout - seconds)))
        start = time.process_time()
        outcome, *_ = MarabouCore.solve(query, options, "")
        seconds += time.process_time() - start
        if outcome != "unsat":
            break
    return outcome, seconds


if __name__ == "__main__":
    questions, answers = map(Path, sys.argv[1:])
    asked = json.loads(questions.read_text())
    layers = [(np.array(weight), np.array(bias)) for weight, bias in asked["layers"]]
    answers.write_text(json.dumps([answer(layers, asked["timeout"], **row) for row in asked["rows"]]))
