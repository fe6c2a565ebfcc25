"""Write small legacy Paddle models, for what the real Paddle cannot be made to save on one CPU."""

import struct

import numpy as np

from graphferry.protos import paddle

FLOAT32, DENSE = 5, 7
_KINDS = {int: (0, "i"), float: (1, "f"), str: (2, "s"), bool: (6, "b")}


def record(array):
    description = paddle.TensorDesc(data_type=FLOAT32, dims=array.shape).SerializeToString()
    return struct.pack("<IQII", 0, 0, 0, len(description)) + description + array.astype("<f4").tobytes()


class LegacyModel:
    def __init__(self):
        self.message = paddle.ProgramDesc(blocks=[paddle.BlockDesc(idx=0, parent_idx=-1)])
        self.block, self.weights = self.message.blocks[0], {}

    def variable(self, name, shape=(-1, 3), **flags):
        if name not in [variable.name for variable in self.block.vars]:
            tensor = paddle.VarType.Tensor(tensor=paddle.TensorDesc(data_type=FLOAT32, dims=shape))
            self.block.vars.add(name=name, type=paddle.VarType(type=DENSE, dense_tensor=tensor), **flags)
        return self

    def data(self, name, shape=(-1, 3)):
        return self.variable(name, shape, need_check_feed=True)

    def weight(self, name, array):
        self.weights[name] = np.asarray(array, "float32")
        return self.variable(name, self.weights[name].shape, persistable=True)

    def op(self, op_type, inputs, outputs, **attributes):
        op = self.block.ops.add(type=op_type)
        for slots, given in ((op.inputs, inputs), (op.outputs, outputs)):
            for slot, name in given.items():
                slots.add(name=slot, variables=[name])
                self.variable(name)
        for name, value in attributes.items():
            if isinstance(value, list):
                op.attrs.add(name=name, kind=5, strings=value)
            else:
                kind, field = _KINDS[type(value)]
                op.attrs.add(name=name, kind=kind, **{field: value})
        return self

    def fetch(self, name):
        return self.op("fetch", {"X": name}, {}, col=sum(op.type == "fetch" for op in self.block.ops))

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.pdmodel").write_bytes(self.message.SerializeToString())
        if self.weights:
            (folder / "model.pdiparams").write_bytes(
                b"".join(record(w) for _, w in sorted(self.weights.items()))
            )
        return folder
