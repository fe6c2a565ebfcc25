"""Find the passes that are to blame for a failure, by turning them off."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeVar

from graphferry.runtime.options import EVERY_PASS, Options

T = TypeVar("T")

# What onnxruntime 1.32 runs by default, in order. It ignores a name that it does not know.
PASSES = """
    EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout ExpandElimination CastElimination
    PreShapeNodeElimination NoopElimination DivMulFusion FuseReluClip GemmSumFusion GemmTransposeFusion
    NotWhereFusion ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion
    LabelEncoderFusion DoubleQDQPairsRemover ConstantSharing CommonSubexpressionElimination ConstantFolding
    MatMulAddFusion ReshapeFusion SliceConcatToSpaceToDepthFusion GeluFusionL1 LayerNormFusionL1
    QDQPropagationTransformer WeightBiasQuantization WhereDummyDq TransposeOptimizer

    ClipQuantRewrite ReluQuantRewrite TransposeOptimizer_CPUExecutionProvider QDQS8ToU8Transformer
    QDQSelectorActionTransformer GemmActivationFusion MatMulIntegerToFloatFusion DynamicQuantizeMatMulFusion
    ConvActivationFusion GeluFusionL2 LayerNormFusionL2 SimplifiedLayerNormFusion AttentionFusion
    EmbedLayerNormFusion GatherSliceToSplitFusion GatherToSliceFusion MatmulTransposeFusion BiasGeluFusion
    GroupQueryAttentionFusion SkipLayerNormFusion BiasSkipLayerNormFusion FastGeluFusion QuickGeluFusion
    SwiGluFusion BiasSoftmaxFusion BiasDropoutFusion MatMulScaleFusion MatMulActivationFusion
    MatMulNBitsFusion GroupQueryAttentionPreNormFusion QDQFinalCleanupTransformer

    NchwcTransformer NhwcTransformer ConvAddActivationFusion
""".split()


def without_faulty_passes(options: Options, works: Callable[[Options], bool]) -> Options:
    """Return options that work, with as few further passes off as can be, or else with no optimizer."""

    def without(passes: Sequence[str]) -> Options:
        return replace(options, passes_off=sorted({*options.passes_off, *passes}))

    # The latest pass that helps is at fault. An earlier one may only have prepared the pattern for it.
    faulty = fewest_needed(PASSES[::-1], lambda passes: works(without(passes)))
    return without([EVERY_PASS] if faulty is None else faulty)


def how_to_turn_off(passes: Collection[str]) -> str:
    setting = "ORT_DISABLE_ALL" if EVERY_PASS in passes else f"disabled_optimizers={sorted(passes)}"
    return f"open the model in onnxruntime with {setting}"


def fewest_needed(remedies: Sequence[T], works: Callable[[Sequence[T]], bool]) -> list[T] | None:
    """Return remedies that work together, preferring early ones. None if even all of them do not."""
    if not works(remedies):
        return None
    needed: list[T] = []
    while remedies and not works(needed):
        too_few, enough = 0, len(remedies)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if works([*needed, *remedies[:middle]]):
                enough = middle
            else:
                too_few = middle
        needed.append(remedies[too_few])
        remedies = remedies[:too_few]
    return needed
