"""Classification, from PaddleX's inference.yml or PaddleClas's file for inference."""
