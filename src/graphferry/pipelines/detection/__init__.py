"""Detection and instance masks, from PaddleDetection's infer_cfg.yml or PaddleX's inference.yml."""
