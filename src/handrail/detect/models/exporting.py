"""Converts a model with torch: the last resort, for one that is neither BERT nor offered as ONNX."""

from pathlib import Path
from typing import Any

from handrail.detect.models import files
from handrail.detect.models.files import Model
from handrail.detect.models.network import SAMPLES, Network
from handrail.extras import needs

with needs("convert"):
    import torch
    import transformers

_INPUTS = ["input_ids", "attention_mask"]
_ROUNDING = 0.01


def export(model: Model, source: str, revision: str, folder: Path) -> None:
    """Write the graph and the tokenizer into `folder`."""
    options = {"revision": revision, "trust_remote_code": False}
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
    layers, report = getattr(transformers, f"AutoModelFor{model.task}").from_pretrained(
        source, dtype="float32", output_loading_info=True, **options
    )
    # The library makes up what is missing, and such a model would pass anything.
    if report["missing_keys"]:
        raise files.unfit(model.name, "lacks some of its weights")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise files.unfit(model.name, "has no tokenizer files")

    def inputs(text: str) -> dict[str, Any]:
        encoded = tokenizer(text, return_tensors="pt", return_attention_mask=True)
        return {key: encoded[key] for key in _INPUTS}

    tokenizer.backend_tokenizer.save(str(folder / files.TOKENIZER))
    torch.onnx.export(
        layers,
        (),
        str(folder / files.GRAPH),
        kwargs=inputs(SAMPLES[0]),
        input_names=_INPUTS,
        dynamic_axes={key: {1: "tokens"} for key in _INPUTS},
        opset_version=18,
        dynamo=False,
    )
    layers.eval()
    for text, scores in zip(SAMPLES, Network(model, folder).sample_scores(), strict=True):
        logits = layers(**inputs(text)).logits[0].detach()
        expected = logits.softmax(-1) if model.is_single_label else logits.sigmoid()
        if not (torch.tensor(scores) - expected).abs().max() <= _ROUNDING:
            raise files.unfit(model.name, "answers differently once converted to ONNX")
