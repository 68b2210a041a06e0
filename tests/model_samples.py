"""Data that the model tests share."""

import numpy as np
import pandas as pd
from onnx import TensorProto, helper, numpy_helper

from advcli.data.dataset import Dataset
from advcli.models.encoding import encode


def dataset_of(x, y, **changes):
    """The same rows for training and testing, built without advcli's readers."""
    frame, categories, markers, cells = pd.DataFrame(x), {}, {}, []
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "fiu":
            cells.append(column.to_numpy(float))
        else:
            codes, names = pd.factorize(column)
            categories[place] = tuple(map(str, names))
            markers[place] = frozenset("None" if gap is None else "NaN" for gap in column[codes < 0])
            cells.append(np.where(codes < 0, np.nan, codes))
    codes, classes = pd.factorize(np.asarray(y))
    rows, named = np.column_stack(cells), isinstance(x, pd.DataFrame)
    parts = {"x_train": rows, "y_train": codes, "x_test": rows, "y_test": codes, "categories": categories}
    kind, columns = "table" if named else "array", tuple(map(str, frame.columns))
    return Dataset(
        "sample", kind, columns, tuple(map(str, classes)), named=named, gap_markers=markers, **parts | changes
    )


def numbers(classes=3, seed=0, spread=1):
    random = np.random.default_rng(seed)
    y = np.arange(90) % classes
    return (spread * random.normal(size=(90, 5)) + np.eye(5)[y] * 2) * [1, 10, 0.1, 3, 1] + [0, 50, 0, -4, 1], y


def people(classes=2, seed=0, spread=1):
    x, y = numbers(classes, seed, spread)
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": x[:, 0], "net income": x[:, 1], "rooms": random.integers(1, 4, 90), "debt": x[:, 3]})
    frame.insert(
        1, "color", random.permutation(["red"] * 40 + ["blue"] * 35 + ["teal"] * 4 + ["aqua"] * 3 + [None] * 8)
    )
    frame["owner"] = np.where(x[:, 4] + y > 1.5, "yes", "no")
    frame.loc[::9, "age"] = np.nan
    return frame, np.array(["no", "yes", "maybe"])[y]


def scores_of(model, x):
    dataset = dataset_of(x, [model.encoding.classes[0]] * len(x))
    return model.network.scores(encode(model.encoding, dataset, "test").x)


def predictions_of(model, x):
    return [model.encoding.classes[each] for each in scores_of(model, x).argmax(axis=1)]


def graph(*steps, shape=("n", 6), result=TensorProto.FLOAT, opset=17):
    """Steps are (operator, inputs..., options). `...` is the last result, and result i is named `str(i)`."""
    nodes, constants = [], []
    for count, (op, *inputs) in enumerate(steps):
        options = inputs.pop() if inputs and isinstance(inputs[-1], dict) else {}
        names = []
        for each in inputs or [...]:
            if not (each is ... or isinstance(each, str)):
                array = np.asarray(each, np.float32 if np.asarray(each).dtype.kind == "f" else np.int64)
                constants.append(numpy_helper.from_array(array, each := f"c{len(constants)}"))
            names.append(str(count) if each is ... else each)
        nodes.append(helper.make_node(op, names, [str(count + 1)], **options))
    ends = helper.make_tensor_value_info("0", 1, shape), helper.make_tensor_value_info(str(len(steps)), result, None)
    whole = helper.make_graph(nodes, "g", ends[:1], ends[1:], constants)
    return helper.make_model(
        whole, ir_version=8, opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
    )
