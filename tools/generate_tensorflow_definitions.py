"""Write the names, arguments and attribute defaults of TensorFlow's operators. Needs TensorFlow.

Files drop the attributes that are at their defaults, and do not say how many outputs a node has.
"""

from pathlib import Path

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

TABLE = Path(__file__).resolve().parents[1] / "exporter" / "tensorflow" / "definitions.binpb"


def main() -> None:
    registered = op_def_pb2.OpList.FromString(
        pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    )
    table = op_def_pb2.OpList()
    for op in registered.op:
        kept = table.op.add(name=op.name, input_arg=op.input_arg, output_arg=op.output_arg)
        for argument in (*kept.input_arg, *kept.output_arg):
            argument.ClearField("description")
        for attribute in op.attr:
            default = attribute.default_value if attribute.HasField("default_value") else None
            kept.attr.add(name=attribute.name, type=attribute.type, default_value=default)
    TABLE.write_bytes(table.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
