"""TensorFlow 2's TensorList, and TensorFlow 1's TensorArray."""

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.lists import TensorList
from graphferry.ir.types import DType, Shape


def _stated(op: Emitter, shape: Shape | None) -> Value | None:
    return None if shape is None else op.ints([size if isinstance(size, int) else -1 for size in shape])


@tf.rule("TensorListReserve")
def reserve(op: Emitter, element_shape: Value, length: Value, *, element_dtype: DType) -> TensorList:
    return TensorList.unset(op, length, element_dtype, element_shape)


@tf.rule("EmptyTensorList")
def empty(op: Emitter, element_shape: Value, max_length: Value, *, element_dtype: DType) -> TensorList:
    return TensorList.unset(op, op.constant(0), element_dtype, element_shape)


@tf.rule("TensorListFromTensor")
def from_tensor(op: Emitter, tensor: Value | TensorList, element_shape: Value) -> TensorList:
    return tensor if isinstance(tensor, TensorList) else TensorList.of_rows(op, tensor)


@tf.rule("TensorListScatter TensorListScatterV2")
def scatter(
    op: Emitter, tensor: Value, indices: Value, element_shape: Value, length: Value | None
) -> TensorList:
    least = op.constant(0) if length is None else op.Max(length, 0)
    return scatter_into(op, TensorList.unset(op, least, tensor.dtype, None), tensor, indices)


@tf.rule("TensorListScatterIntoExistingList")
def scatter_into(op: Emitter, items: TensorList, tensor: Value, indices: Value) -> TensorList:
    return items.reaching(indices).with_rows(indices, tensor)


@tf.rule("TensorListSplit")
def split(op: Emitter, tensor: Value, element_shape: Value, lengths: Value) -> TensorList:
    return TensorList.of_pieces(op, tensor, lengths)


@tf.rule("TensorListSetItem")
def set_item(
    op: Emitter, items: TensorList, index: Value, item: Value, *, resize_if_index_out_of_bounds: bool
) -> TensorList:
    return (items.reaching(index) if resize_if_index_out_of_bounds else items).with_item(index, item)


@tf.rule("TensorListPushBack")
def push(op: Emitter, items: TensorList, item: Value) -> TensorList:
    return items.resized(items.length + 1).with_item(items.length, item)


@tf.rule("TensorListPopBack", ignores="element_dtype")
def pop(op: Emitter, items: TensorList, element_shape: Value) -> tuple[TensorList, Value]:
    return items.resized(items.length - 1), items.item(items.length - 1, element_shape)


@tf.rule("TensorListResize")
def resize(op: Emitter, items: TensorList, length: Value) -> TensorList:
    return items.resized(length)


@tf.rule("TensorListLength")
def length(op: Emitter, items: TensorList) -> Value:
    return op.cast(items.length, "int32")


@tf.rule("TensorListGetItem", ignores="element_dtype")
def get_item(op: Emitter, items: TensorList, index: Value, element_shape: Value) -> Value:
    return items.item(index, element_shape)


@tf.rule("TensorListGather", ignores="element_dtype")
def gather(op: Emitter, items: TensorList, indices: Value, element_shape: Value) -> Value:
    return items.picked(indices).stacked(element_shape)


@tf.rule("TensorListStack", ignores="num_elements")
def stack(
    op: Emitter, items: TensorList, element_shape: Value, *, element_dtype: object
) -> Value | TensorList:
    return items if isinstance(element_dtype, str) else items.stacked(element_shape)


@tf.rule("TensorListConcat", ignores="element_dtype")
def concat(op: Emitter, items: TensorList, *, element_shape: Shape | None) -> tuple[Value, Value]:
    return items.concatenated(_stated(op, element_shape))


@tf.rule("TensorListConcatV2", ignores="element_dtype")
def concat_v2(
    op: Emitter, items: TensorList, element_shape: Value, leading_dims: Value
) -> tuple[Value, Value]:
    if leading_dims.type.shape != (0,):
        raise Unsupported("has `leading_dims`, as only a gradient does")
    return items.concatenated(element_shape)


# map_fn passes a ragged tensor's rows as variants. Here such a variant is the row itself, and a vector of
# them is a list.


@tf.rule("RaggedTensorToVariant")
def ragged_to_variant(
    op: Emitter, splits: list[Value], values: Value, *, batched_input: bool
) -> Value | TensorList:
    if len(splits) > batched_input:
        raise Unsupported("has rows that are themselves ragged", "Map over its flat values, or pad it first")
    if not splits:
        return TensorList.of_rows(op, values) if batched_input else values
    return TensorList.of_pieces(
        op, values, op.Slice(splits[0], [1], [2**62]) - op.Slice(splits[0], [0], [-1])
    )


@tf.rule("RaggedTensorFromVariant", ignores="input_ragged_rank Tvalues")
def ragged_from_variant(
    op: Emitter, encoded: Value | TensorList, *, output_ragged_rank: int, Tsplits: DType
) -> tuple[list[Value], Value]:
    if output_ragged_rank != isinstance(encoded, TensorList):
        raise Unsupported("has rows that are themselves ragged", "Map over its flat values, or pad it first")
    if not isinstance(encoded, TensorList):
        return [], encoded
    values, lengths = encoded.concatenated(None)
    return [op.cast(op.CumSum(op.ints(0, lengths), 0), Tsplits)], values


# A TensorArray's operators pass on a `flow` to order them, so that is what holds the list here. The handle
# holds whether the array may grow.


@tf.rule("TensorArrayV3", ignores="clear_after_read identical_element_shapes tensor_array_name")
def array(
    op: Emitter, size: Value, *, dtype: DType, element_shape: Shape | None, dynamic_size: bool
) -> tuple[Value, TensorList]:
    return op.constant(dynamic_size), TensorList.unset(op, size, dtype, _stated(op, element_shape))


def _with_room(grows: Value, flow: TensorList, indices: Value) -> TensorList:
    return flow if grows.constant is not None and not grows.constant else flow.reaching(indices)


@tf.rule("TensorArrayWriteV3")
def array_write(op: Emitter, grows: Value, index: Value, value: Value, flow: TensorList) -> TensorList:
    return _with_room(grows, flow, index).with_item(index, value)


@tf.rule("TensorArrayScatterV3")
def array_scatter(op: Emitter, grows: Value, indices: Value, value: Value, flow: TensorList) -> TensorList:
    return _with_room(grows, flow, indices).with_rows(indices, value)


@tf.rule("TensorArraySplitV3")
def array_split(op: Emitter, grows: Value, value: Value, lengths: Value, flow: TensorList) -> TensorList:
    return TensorList.of_pieces(op, value, lengths)


@tf.rule("TensorArrayReadV3", ignores="dtype")
def array_read(op: Emitter, grows: Value, index: Value, flow: TensorList) -> Value:
    return flow.item(index, None)


@tf.rule("TensorArrayGatherV3", ignores="dtype")
def array_gather(
    op: Emitter, grows: Value, indices: Value, flow: TensorList, *, element_shape: Shape | None
) -> Value:
    return flow.picked(indices).stacked(_stated(op, element_shape))


@tf.rule("TensorArrayConcatV3", ignores="dtype")
def array_concat(
    op: Emitter, grows: Value, flow: TensorList, *, element_shape_except0: Shape | None
) -> tuple[Value, Value]:
    return flow.concatenated(
        _stated(op, None if element_shape_except0 is None else (None, *element_shape_except0))
    )


@tf.rule("TensorArraySizeV3")
def array_size(op: Emitter, grows: Value, flow: TensorList) -> Value:
    return op.cast(flow.length, "int32")
