"""Model files that advcli does not read, and how to turn each into one that it does."""

from pathlib import Path

from advcli.errors import InputError
from advcli.models.obstacles import FOR_TREES

TO_ONNX = "export it as ONNX: "
FOREIGN_FORMATS = {
    (".pt", ".pth", ".pt2", ".ckpt", ".safetensors"): (
        "a PyTorch file",
        TO_ONNX + '`torch.onnx.export(model.eval(), (example_rows,), "model.onnx")`',
    ),
    (".h5", ".hdf5", ".keras"): ("a Keras file", TO_ONNX + '`model.export("model.onnx", format="onnx")`'),
    (".pb",): ("a TensorFlow file", TO_ONNX + "`python -m tf2onnx.convert --saved-model FOLDER --output model.onnx`"),
    (".tflite",): ("a TensorFlow Lite file", TO_ONNX + "`python -m tf2onnx.convert --tflite FILE --output model.onnx`"),
    (".nnet",): (
        "an NNet file",
        TO_ONNX + "`python converters/nnet2onnx.py FILE model.onnx`, from github.com/sisl/NNet",
    ),
    (".mat",): ("a MATLAB file", TO_ONNX + '`exportONNXNetwork(net, "model.onnx")`'),
    (".ubj", ".xgb", ".bst", ".cbm", ".lgb"): ("a tree ensemble's file", FOR_TREES),
}


def foreign_format(path: Path) -> InputError | None:
    for endings, (name, tip) in FOREIGN_FORMATS.items():
        if path.name.lower().removesuffix(".gz").endswith(endings):
            return InputError(f"this is {name}, which advcli does not read", tip=tip)
    return None
