"""TensorFlow's files for tests: those that it recorded, and small graphs written as text."""

from pathlib import Path

from support.recordings import Recording

RECORDED = Path(__file__).parents[1] / "tensorflow" / "recorded"


def recording(family, name):
    return Recording(RECORDED / f"{family}.npz", name)


def node(name, op, *inputs, **attributes):
    """Each attribute is in the text format, such as "type: DT_FLOAT"."""
    sources = "".join(f' input: "{source}"' for source in inputs)
    settings = "".join(f' attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items())
    return f'node {{ name: "{name}" op: "{op}"{sources}{settings} }}\n'


def shape(*sizes):
    return "".join(f"dim {{ size: {size} }} " for size in sizes)


def placeholder(name, *sizes):
    return node(name, "Placeholder", dtype="type: DT_FLOAT", shape=f"shape {{ {shape(*sizes)} }}")


def constant(name, values, *sizes, dtype="DT_FLOAT"):
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {shape(*sizes)} }} {values} }}"
    return node(name, "Const", dtype=f"type: {dtype}", value=tensor)


def function(name, body, result):
    """A function from the float `x` to the float that `result` names."""
    signature = (
        f'name: "{name}" input_arg {{ name: "x" type: DT_FLOAT }} output_arg {{ name: "y" type: DT_FLOAT }}'
    )
    nodes = body.replace("node {", "node_def {")
    returned = f'ret {{ key: "y" value: "{result}" }}'
    return f"library {{ function {{ signature {{ {signature} }} {nodes} {returned} }} }}\n"


def write_graph(folder, *parts):
    file = folder / "graph.pbtxt"
    file.write_text("".join(parts))
    return file


def write_saved_model(folder, *parts, inputs, outputs, signature="serving_default"):
    """`inputs` and `outputs` map the signature's keys to tensors."""
    ends = "".join(
        f'{side} {{ key: "{key}" value {{ name: "{tensor}" }} }} '
        for side, tensors in (("inputs", inputs), ("outputs", outputs))
        for key, tensor in tensors.items()
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "saved_model.pbtxt").write_text(
        f'meta_graphs {{ meta_info_def {{ tags: "serve" }} graph_def {{ {"".join(parts)} }} '
        f'signature_def {{ key: "{signature}" value {{ {ends} }} }} }}'
    )
    return folder
