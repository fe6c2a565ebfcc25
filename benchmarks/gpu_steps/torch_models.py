"""python torch_models.py NAME FILE: write ResNet-50 or MiniLM as ONNX, with random weights."""

import sys
from pathlib import Path

import torch

TOKENS = 128


class SentenceEncoder(torch.nn.Module):
    """all-MiniLM-L6-v2: a small BERT, and the mean of its tokens."""

    def __init__(self) -> None:
        import transformers

        super().__init__()
        sizes = {
            "hidden_size": 384,
            "intermediate_size": 1536,
            "num_hidden_layers": 6,
            "num_attention_heads": 12,
        }
        config = transformers.BertConfig(**sizes, attn_implementation="eager")
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        weights = attention_mask[:, :, None].float()
        bias = (1 - attention_mask[:, None, None, :].float()) * torch.finfo(torch.float32).min
        tokens = self.bert(input_ids, attention_mask=bias).last_hidden_state
        return (tokens * weights).sum(1) / weights.sum(1)


def write(name: str, file: Path) -> None:
    torch.manual_seed(0)
    if name == "resnet50":
        import torchvision

        model, inputs = torchvision.models.resnet50(weights=None), {"image": torch.zeros(2, 3, 224, 224)}
    else:
        model = SentenceEncoder()
        inputs = {key: torch.ones(2, TOKENS, dtype=torch.int64) for key in ("input_ids", "attention_mask")}
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        partial := file.with_suffix(".part"),
        input_names=list(inputs),
        output_names=["y"],
        dynamic_axes={key: {0: "batch"} for key in [*inputs, "y"]},
        opset_version=17,
        dynamo=False,
    )
    partial.replace(file)


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
