"""The operators that a saved graph may hold and that have no rule, and why. A name may have a `*`."""

LEFT_OUT = {
    "no library that we use reads JPEG XL, so decode it in the client": "DecodeJxl",
    "it belongs to an input pipeline": "*Dataset* *Iterator* *Queue* *Reader* *Stage Barrier* RecordInput",
    "it reads or writes files": "MatchingFiles ReadFile Restore* Save* WriteFile *Summary*",
    "it is a step of training": (
        "*Accumulator* *Apply* *CandidateSampler ComputeAccidentalHits FakeQuant*Gradient Optional* "
        "SampleDistortedBoundingBox* Sdca* Stack StackV2 StackP* TensorArrayGrad* XlaSelectAndScatter"
    ),
    "it keeps a random state between calls": "RngSkip Stateful*Normal* StatefulRandom* StatefulUniform*",
    "TensorFlow computes it only on accelerators, so we have no answers to test a rule against": (
        "CTCLossV2 CudnnRNN* *FFTND GenerateBoundingBoxProposals *TPU*"
    ),
    "it belongs to a program that is spread over several devices": (
        "XlaAllReduce XlaConcatND XlaHostCompute XlaRecv* XlaReduceScatter XlaReplicaId XlaSend* XlaSparse* "
        "XlaSplitND XlaSpmd*"
    ),
    "it runs compiled code, such as a JAX model's, and not TensorFlow's operators": (
        "XlaCallModule XlaCustomCall*"
    ),
    "it is an operator of tensorflow-text for which no rule has been written yet": (
        "ConstrainedSequence MaxSpanningTree PhraseTokenize RougeL SentenceFragments* "
        "SplitMergeTokenizeWithOffsets TFText>*Boise* TFText>PhraseDetokenize TFText>Utf8Binarize "
        "TokenizerFromLogits"
    ),
    "its results have no defined order": "ApproxTopK Eig",
    "no rule has been written yet": (
        "BoostedTrees* DecodeCompressed DecodeJSONExample DecodeProtoV2 Deserialize*Sparse EditDistance "
        "EncodeProto IsotonicRegression MatrixLogarithm ParseTensor Quantized* Requantiz* Serialize* "
        "SparseMatrix* StatelessRandomBinomial StatelessRandomGamma* "
        "StatelessRandomPoisson StatelessShuffle TensorMap* UnicodeScript XlaDequantize "
        "XlaRemoveDynamicDimensionSize"
    ),
}
