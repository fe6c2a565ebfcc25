"""Classes of ONNX operators that passes treat alike."""

# Each element of the result depends only on the inputs' elements at that position, after broadcasting.
ELEMENTWISE = frozenset(
    """Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast
    Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish
    IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or PRelu Pow Reciprocal Relu
    Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Tan Tanh ThresholdedRelu
    Where Xor""".split()
)

# They take their axes as a second input, and have the attribute `keepdims`.
REDUCTIONS = frozenset(
    f"Reduce{name}" for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()
)

# They multiply their first input by their second, the weight.
LAYERS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})

# They keep the elements and their order, and change only the shape.
RESHAPES = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})

# Their results are elements of their inputs, so there is nothing to round.
MOVING = RESHAPES | frozenset(
    """Concat DepthToSpace Expand Gather GatherElements GatherND Max MaxPool Min Neg Pad ReduceMax ReduceMin
    Relu Slice SpaceToDepth Split Tile Transpose Where""".split()
)

# Two nodes with the same inputs give different results.
RANDOM = frozenset(
    "Bernoulli Dropout Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike".split()
)
