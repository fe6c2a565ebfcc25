"""The functions that have no rule, and why. A SavedModel holds most of them as operators that have one."""

from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.lowering.rules import by_name

_IN_KERAS_OPS = {
    "it takes a Python function, which is not in the file": """
        AssociativeScan Cond ForiLoop JVP Map Scan Switch VectorizedMap WhileLoop""",
    "it is a loss or a metric, which belongs to training": """
        BinaryCrossentropy CategoricalCrossentropy CTCLoss CtcLoss PSNR SparseCategoricalCrossentropy SSIM""",
    "it works on complex tensors, which `keras.ops` otherwise holds as pairs": """
        Angle Conj Conjugate Eig Imag Isreal Polar Real ViewAsComplex ViewAsReal""",
    "its result is not unique, and differs between Keras's backends": "Argpartition Eigh LuFactor Qr SVD",
    "it is random, and meant for training": "ElasticTransform",
    "it is seldom called outside a layer": """
        AllClose Arange Bartlett Bincount Blackman CholeskyInverse Corrcoef Correlate Cov CTCDecode Empty Eye
        Fold Full Gammainc GaussianBlur Gcd Geomspace Hamming Hanning Histogram Identity ISTFT Kaiser Kron Lcm
        Ldexp Linspace Logdet Logspace Lstsq MapCoordinates MatrixPower MatrixRank Nanargmax Nanargmin
        Nancumprod Nancumsum Nanmedian Nanpercentile Nanquantile Ndim Nextafter Ones PerspectiveTransform Pinv
        Rearrange ReconstructPatches ScaleAndTranslate SearchSorted Select Size SobelEdges Trapezoid Tri
        Unfold Unique UnravelIndex Vander View Zeros""",
}
_IN_TENSORFLOW = {
    "Keras 2 saves it without its operands, and cannot load the file either": "einsum meshgrid",
    "Keras 2 saves == and != without their second operand; call tf.equal or tf.not_equal": """
        __operators__.eq __operators__.ne""",
    "it works on ragged or sparse tensors": """
        RaggedTensor.* Tensor.* __operators__.ragged_getitem ragged.* sparse.* strings.split""",
    "it drops values at inference too; use a Dropout layer": "nn.dropout compat.v1.nn.dropout",
    "it is a loss or a metric, which belongs to training": """
        *cross_entropy* keras.backend.*crossentropy keras.losses.* keras.metrics.*""",
}

keras.left_out = {
    **keras.left_out,
    **{f"ops.{name}": reason for name, reason in by_name(_IN_KERAS_OPS).items()},
    **{f"tf.{name}": reason for name, reason in by_name(_IN_TENSORFLOW).items()},
}
