import paddle
from paddle.base.dygraph import base as dygraph
from paddle.jit.dy2static.program_translator import convert_to_static
from paddle.tensor.manipulation import tensor_array_to_tensor

from support.draws import legacy_only, pir_only

_converting = getattr(dygraph, "to_static_mode_guard", None) or dygraph._to_static_mode_guard_


def branch(d):
    x = d.floats(d.size(), 3)
    return [
        paddle.static.nn.cond(d.fed([flag], "bool"), lambda: x * 2, lambda: x[:, :1].exp()) for flag in (0, 1)
    ]


def loop(d):
    x, limit = d.floats(d.size(), 3), d.fed([d.each(3, 0)])

    def step(i, a, b):
        return i + 1, paddle.static.nn.cond(i < 1, lambda: a + b, lambda: a - b), b * 2

    return paddle.static.nn.while_loop(
        lambda i, a, b: i < limit, step, [paddle.full([1], 0, "int64"), x * 1, x + 1]
    )[1]


def _traced(function, *arguments):
    """Build what `to_static` makes of a Python function."""
    with _converting():
        return convert_to_static(function)(*arguments)


def _index(number):
    return paddle.full([1], number, "int64")


def array_writes(d):
    x = d.ints(d.size(), 3, dtype=d.each("float32", "int64"))
    array = paddle.tensor.create_array(x.dtype)
    lengths = [paddle.tensor.array_length(array)]
    for number, index in enumerate([_index(0), d.fed([2]), d.fed([1]), d.fed([d.int(0, 3)]), _index(0)]):
        y = (x * (number + 2))[:, : 3 if d.pir else 1 + number % 3]  # Paddle 3 joins only equal shapes
        paddle.tensor.array_write(y, index, array)
    joined, sizes = tensor_array_to_tensor(array, axis=1)
    return (
        *lengths,
        paddle.tensor.array_length(array),
        paddle.tensor.array_read(array, d.fed([1])),
        joined,
        *[sizes][: d.pir],
    )


def array_stack(d):
    x = d.floats(d.size(), 3)
    array = paddle.tensor.create_array("float32", [x, x * 2, x.exp()])
    return tensor_array_to_tensor(array, axis=d.each(0, 1), use_stack=True)[0], paddle.concat(
        array, d.int(0, 1)
    )


def array_slices(d):
    x = d.floats(d.size(), 2)
    array = paddle.tensor.create_array("float32", [x * factor for factor in (2, 3, 4, 5)])
    parts = [array[d.int(0, 1) : d.int(2, 6)], array[d.int(-3, -1) :], array[d.fed(1) : d.fed(-1)]]
    if not d.pir:
        parts += [array[::2], array[::-1]]
    return array[d.int(-4, 3)], array[-1], array[d.fed(2)], *(paddle.concat(part) for part in parts)


@pir_only
def array_like(d):
    x = d.floats(d.size(), 2)
    array = paddle.tensor.create_array("float32", [x, x * 2])
    return paddle.concat(paddle._C_ops.create_array_like(array, 1.5))


def list_in_loop(d):
    def collect(x, count):
        rows, best = [], []
        for i in range(count):
            x = x * 0.5 + 1
            rows.append(x)
            best.append(x.argmax(1) + i)
        return paddle.stack(rows, 1), paddle.concat(best), rows[-1], paddle.stack(rows).unbind(2)[1]

    return _traced(collect, d.floats(d.size(), 3), d.fed(d.int(1, 4)))


def list_in_branch(d):
    def collect(x, count):
        rows, i = [x], 0
        while i < count:
            if x.sum() > 0:
                rows.append(x)
            x = 1 - x * 2
            i += 1
        return paddle.concat(rows)

    return _traced(collect, d.floats(d.size(), 3), d.fed(d.int(0, 4)))


def list_pop(d):
    def collect(x, count):
        rows = []
        for _ in range(count):
            x = x + 1
            rows.append(x)
        last = rows.pop()
        first = rows.pop(0)
        return last, first, paddle.concat(rows)

    return _traced(collect, d.floats(d.size(), 3), d.fed(d.int(3, 5)))


def first_set_in_loop(d):
    def last_step(x, count):
        for _ in range(count):
            y = x.tanh()
            best = y.argmax(1)
            x = x + y
        return y, best

    return _traced(last_step, d.floats(d.size(), 3), d.fed(d.int(1, 3)))


def first_set_in_branch(d):
    def pick(x, first, second):
        if first:
            y = x * 2
            if second:
                z = y.exp()
                y = y + z
        else:
            y = x[:, :2]
        return y

    return _traced(pick, d.floats(d.size(), 3), d.fed(d.each(True, False), "bool"), d.fed(d.flag(), "bool"))


def early_return(d):
    def pick(x, mode):
        if mode == 0:
            return x + 1
        x = x * 3
        if mode == 1:
            return x.tanh()
        return x - 2

    return _traced(pick, d.floats(d.size(), 3), d.fed(d.int(0, 2)))


@legacy_only
def return_from_loop(d):

    def search(x, count):
        for _ in range(count):
            x = x + 1
            if x.mean() > 2:
                return x * 2
        return x

    return _traced(search, d.floats(d.size(), 3), d.fed(d.int(0, 5)))


def break_and_continue(d):
    def total(x, limit):
        result = paddle.zeros_like(x[0])
        for i in range(paddle.shape(x)[0]):
            if x[i, 0] < -2:
                continue
            result = result + x[i]
            if result.abs().sum() > limit:
                break
        return result

    return _traced(total, d.floats(d.size(2, 5), 3), d.fed(d.float(4, 12), "float32"))


def sums_that_change_type(d):
    """One starts as a Python integer and one as a single zero, so the first round changes both."""

    def totals(x, count):
        number, tensor = 0, paddle.zeros([1])
        for _ in range(count):
            number = number + x.sum()
            tensor = (tensor + x)[:, ::-1]
        return number, tensor * 2

    return _traced(totals, d.floats(d.size(), 3), d.fed(d.int(1, 3)))


@legacy_only
def ranks_differ(d):
    d.may_refuse = "needs to know its input's rank"
    x = d.floats(d.size(), 3)
    y = paddle.static.nn.cond(d.fed([d.flag()], "bool"), lambda: x.sum(0), lambda: x * 2)
    return y.exp() if d.each(True, False) else y.sum(-1)


def writes_in_loop(d):
    def fill(x, count):
        y = paddle.zeros_like(x)
        for i in range(count):
            y[i] = x[i] * 2
            for j in range(i + 1):
                y[i] += y[j]
        return y

    # If a write never runs, Paddle 2 answers with its placeholder.
    return _traced(fill, d.floats(d.size(3, 4), 2), d.fed(d.int(0 if d.pir else 1, 3)))


def writes_in_branch(d):
    def fill(x, flag):
        y = x * 2
        if flag:
            y[0] = 7.0
        else:
            y[:, 1] = y[:, 1] + 1
        return y.sum(-1)

    return _traced(fill, d.floats(d.size(), 3), d.fed(d.each(True, False), "bool"))


@legacy_only  # Paddle 3's save drops a loop that has no results
def overwritten(d):
    x, count = d.floats(d.size(), 3), d.fed([d.int(0, 3)])
    i, total = _index(0), x * 2
    before, going = total * 3, i < count
    repeat = paddle.static.nn.control_flow.While(going)
    with repeat.block():
        paddle.assign(total + x, total)
        paddle.increment(i)
        paddle.assign(i < count, going)
    return before, total * 2, i * 2


def checks_and_prints(d):
    x = d.floats(d.size(0, 2), 3)
    paddle.static.nn.control_flow.Assert((x < 9).all(), [x])
    return paddle.static.Print(x, first_n=0, summarize=0) * 2, paddle.is_empty(x)


def python_layer(d):
    x = d.floats(d.size(), 3)
    x.stop_gradient = False
    return paddle.static.nn.static_pylayer(lambda x: x.tanh() * 2, [x], lambda gradient: gradient * 3) + 1


@legacy_only
def selections(d):
    x, mask = d.floats(d.size(), 3), d.fed([d.int(0, 2)], "int32")
    block = paddle.static.default_main_program().current_block()
    routes = [block.create_var(dtype="float32", shape=x.shape) for _ in range(3)]
    flow = paddle.static.nn.control_flow
    flow.select_output(x, routes, mask)
    return flow.select_input(routes, mask), flow.select_input([x * 2, x[:, :1], x.exp()], mask)


@legacy_only
def static_rnn(d):
    x, first, weight = d.floats(d.size(), 2, 3), d.floats(2, 3), d.weight(3, 3)
    program = paddle.static.default_main_program()
    outer, inner = program.current_block(), program._create_block()
    step, before = (inner.create_var(name=name, dtype="float32", shape=[2, 3]) for name in (x.name, "before"))
    after = (step + before @ weight).tanh()
    program._rollback()
    y = outer.create_var(name=after.name, dtype="float32", shape=x.shape)
    scopes = outer.create_var(type=paddle.base.core.VarDesc.VarType.STEP_SCOPES)
    states = {"has_states": True, "ex_states": [before.name], "states": [after.name]}
    outer.append_op(
        type="recurrent",
        inputs={"inputs": [x], "initial_states": [first], "parameters": [weight]},
        outputs={"outputs": [y], "step_scopes": [scopes]},
        attrs={"sub_block": inner, "reverse": d.each(False, True), **states},
    )
    return y * 2
