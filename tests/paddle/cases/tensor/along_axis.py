import paddle


def put_along_axis(d):
    dtype, axis = d.each("float32", "int64"), d.int(-3, 2)
    x, values = d.ints(3, 3, 3, dtype=dtype), d.ints(3, 3, 3, low=-4, high=4, dtype=dtype)
    shape = [3, 3, 3]
    shape[axis] = d.int(1, 3)
    index = d.ints(*shape, low=0, high=2, dtype=d.pick("int32", "int64"))
    ways = ("assign", "add", "mul", "mean", "amax", "amin")
    return [paddle.put_along_axis(x, index, values, axis, way, d.flag(), False) for way in ways]


def put_along_axis_in_a_corner(d):
    x, index, axis = d.floats(3, 3, 3), d.ints(2, 2, 2, low=0, high=2), d.int(0, 2)
    return paddle.put_along_axis(
        x, index, d.floats(2, 3, 2), axis, "add", True, False
    ), paddle.take_along_axis(x, index, axis, False)


def put_along_axis_broadcast(d):
    x, index = d.floats(3, 4), d.ints(1, 2, low=0, high=3)
    return x.put_along_axis(index, d.floats(1), 1), x.put_along_axis(index, d.floats(3, 1), -1, "add")


def take_along_axis(d):
    x = d.floats(3, 4)
    return x.take_along_axis(d.ints(3, 2, low=0, high=3, dtype=d.each("int64", "int32")), d.pick(1, -1))
