"""An op of your own: its declaration, its standard body, and the rule that exports a Paddle operator."""

from graphferry.custom_ops import Body, BodyValue, CustomOp, register
from graphferry.plugin import Emitter, Value, legacy, pir_custom


def _body(op: Body, x: BodyValue, gain: BodyValue, *, epsilon: float) -> BodyValue:
    return x / op.Sqrt(op.ReduceMean(x * x, [1]) + epsilon) * gain


register(
    CustomOp(
        name="RmsNorm",
        domain="com.example",
        inputs={"x": "float32[rows, columns]", "gain": "float32[columns]"},
        outputs={"y": "float32[rows, columns]"},
        attributes={"epsilon": 1e-6},
        body=_body,
        row_axis="rows",
    )
)


@pir_custom.rule("my_rms_norm")
@legacy.rule("my_rms_norm", "X, Gain -> Out")
def rms_norm(op: Emitter, x: Value, gain: Value, *, epsilon: float = 1e-6) -> Value:
    (y,) = op.custom("RmsNorm", op.Flatten(x, axis=-1), gain, epsilon=epsilon)
    return op.Reshape(y, op.Shape(x), allowzero=1)
