"""`graphferry inspect`, and a model in which operators meet every fate."""

from click.testing import CliRunner

from graphferry.cli import main
from support.tensorflow_files import constant, node, placeholder, write_graph


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)


def mixed_model(folder):
    """Return the arguments that inspect it."""
    graph = write_graph(
        folder,
        placeholder("x", -1, 3),
        placeholder("spare", 1),
        node("text", "Placeholder", dtype="type: DT_STRING", shape="shape { dim { size: -1 } }"),
        constant("two", "float_val: 2"),
        node("body/deep/double", "Mul", "x", "two"),
        node("body/deep/tanh", "Tanh", "body/deep/double"),
        node("body/odd", "Frobnicate", "body/deep/tanh"),
        node("body/fussy", "Relu", "x", leak="f: 0.5"),
        node("buckets", "StringToHashBucketFast", "text", num_buckets="i: 7"),
        node("unused", "Neg", "spare"),
    )
    return graph, "--outputs", "body/odd,body/fussy,buckets"
