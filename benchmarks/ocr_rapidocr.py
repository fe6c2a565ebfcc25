"""RapidOCR on one thread. Each line of input names a picture, and says whether to use the classifier."""

import json
import sys
import time

import cv2
from rapidocr_onnxruntime import RapidOCR

cv2.setNumThreads(1)
engine = RapidOCR(intra_op_num_threads=1, inter_op_num_threads=1)
for picture, classifies in map(json.loads, sys.stdin):
    start = time.process_time()
    found, _ = engine(picture, use_cls=classifies)
    print(json.dumps([[text for _, text, _ in found or []], time.process_time() - start]), flush=True)
