"""The family of an operator, which gives it its colour. Its name tells, in any dialect and with no rule."""

from __future__ import annotations

import functools
import re

from graphferry.ir.operator import Operator

# Patterns for a name in lower case, without underscores. The first family with a match is the one.
_PATTERNS = {
    "quantization": "quant roundtolevels densify",
    "convolution": "conv(?!ert) locallyconnected",
    "training": r"grad(v\d)?$ backprop loss crossentropy ^(spatial|alpha|gaussian)?dropout "
    "^(resource)?(sparse)?apply ^(sgd|momentum|ada(m.*|grad|delta)|rmsprop|lamb|ftrl)$",
    "recurrent": "lstm gru rnn recurrent bidirectional",
    "attention": "attention attn multihead rotary",
    "dense": "matmul gemm einsum fullyconnected embedding tensordot "
    "^(dense|fc|bmm|addmm|dot|linear|lookuptable)(v2)?$",
    "normalization": "norm(?!al) normaliz ^(lrn|rescaling|affinechannel)$",
    "pooling": "pool",
    "activation": "relu softmax sigmoid swish gelu softplus softsign shrink activation "
    "^([cs]?elu|silu|mish|(hard|s)?tanh|logistic|maxout|(swi)?glu|hardmax)$",
    "text": "string regex token text lookup hash unicode vocab utf8 substr parse.*example",
    "image": "^resiz andresize interp upsampl image jpeg png gridsampl ^roi nms nonmaxsuppression box anchor "
    "proposal ^adjust rgb",
    "creation": "^(constant|fill|full|zeros|ones|assignvalue|random|statelessrandom|uniform|gaussian) "
    "^(a?range|linspace|eye(like)?|truncatednormal|undefined)$",
    "shape": "shape transpose permute squeeze flatten concat split slice stack gather scatter crop "
    "broadcast tile repeat reverse shuffle onehot spaceto tospace tensorlist array alongaxis "
    "^(expand|(mirror|zero)?pad) ^((un)?pack|unbind|flip|roll|size|rank|take|indexselect|getitem)$",
    "control": "^(if|while|for|map|call|assert|noop)$",
    "arithmetic": "^(elementwise|reduce|logical|bit|cum|arg|greater|less|floor|squared|div|is[fin]) segment "
    "^(addn?|biasadd|sub(tract)?|mul(tiply)?|(real|true)div(ide)?|mod|remainder|pow(er)?|neg(ative)?|abs|"
    "scale|r?sqrt|square|reciprocal|exp(m1)?|log(1p|2|10)?|erfc?|a?(sin|cos|tan)[h2]?|sign|ceil|round|"
    "clip(byvalue)?|sum|mean|average|prod|(max|min)(imum)?|(not)?equal|and|or|xor|not|all|any|where|"
    r"select|cast(like)?|increment|topk)(v\d)?$",
}


def family_of(operator: Operator) -> str:
    return _family(operator.type)


@functools.cache
def _family(op_type: str) -> str:
    name = op_type.rpartition(".")[2].replace("_", "").lower()
    for family, patterns in _PATTERNS.items():
        if re.search("|".join(patterns.split()), name):
            return family
    return "other"
