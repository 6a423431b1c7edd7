"""Getting models, and what happens without them. The models here are tiny and untrained."""

import sys
from importlib.util import find_spec

import pytest
from equipment import need

from handrail import PolicyError, load_policy
from handrail.detect.models import files
from handrail.detect.models.classifier import ClassifierDetector

CLASSIFIER = {"kind": "classifier", "model": "a/b"}
POLICIES = [
    ({"content": {"names": True}}, "ner"),
    ({"content": {"rules": [{"id": "r", "action": "log", "detectors": [CLASSIFIER]}]}}, "ml"),
    *(
        (
            {"input": {"guardrails": [{"name": "Contains PII", "config": {"entities": [name]}}]}},
            "ner",
        )
        for name in ("PERSON", "LOCATION", "NRP")
    ),
]


@pytest.fixture(autouse=True)
def _no_models(tmp_path, monkeypatch):
    monkeypatch.setenv("HANDRAIL_MODELS", str(tmp_path / "models"))


@pytest.fixture
def transformers():
    need(find_spec("transformers"), 'Run: pip install ".[ml]"')
    import transformers

    return transformers


@pytest.fixture
def saved(transformers, tmp_path):
    """A classifier's folder, and the classifier."""
    transformers.set_seed(1)
    words = "[PAD] [UNK] [CLS] [SEP] [MASK] good bad day".split()
    config = transformers.DistilBertConfig(
        vocab_size=len(words),
        dim=8,
        n_layers=1,
        n_heads=1,
        hidden_dim=8,
        initializer_range=0.5,
        id2label={0: "FINE", 1: "SPAM"},
    )
    layers = transformers.DistilBertForSequenceClassification(config).eval()
    folder = tmp_path / "own"
    layers.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))
    return folder, layers


@pytest.mark.parametrize(("policy", "extra"), POLICIES)
def test_a_missing_extra_fails_at_load(policy, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(PolicyError, match=rf"pip install \"\.\[{extra}\]"):
        load_policy(policy)


@pytest.mark.parametrize("policy", [policy for policy, _ in POLICIES])
def test_a_missing_model_fails_at_load(policy):
    need(find_spec("onnxruntime") and find_spec("tokenizers"), 'Run: pip install ".[ml]"')
    with pytest.raises(
        PolicyError, match=r"has not been fetched\. Run: handrail models fetch \w+/"
    ):
        load_policy(policy)


def test_a_folder_is_fetched_listed_scored_as_the_original_and_removed(cli, saved):
    import torch

    folder, layers = saved
    assert cli("models", "fetch", folder).exit_code == 0
    assert cli("models", "list").output == f"{folder} (classifier): FINE, SPAM\n"
    with pytest.raises(PolicyError, match=r"Say in `labels`.*FINE, SPAM"):
        ClassifierDetector(str(folder))
    (finding,) = ClassifierDetector(str(folder), ["spam"], threshold=0)("bad day")
    expected = layers(torch.tensor([[2, 6, 7, 3]])).logits.softmax(-1)[0, 1].item()
    assert finding.score == pytest.approx(expected, abs=1e-3)

    for name, message in ((files.GRAPH, "is damaged"), (files.MANIFEST, "manifest")):
        copy = files.folder_of(name)
        copy.mkdir()
        for file in files.folder_of(str(folder)).iterdir():
            (copy / file.name).write_bytes(file.read_bytes()[: 20 if file.name == name else None])
        with pytest.raises(PolicyError, match=message):
            ClassifierDetector(name, ["spam"])

    assert cli("models", "remove", folder).exit_code == 0
    assert str(folder) not in files.fetched_names()
    assert cli("models", "remove", folder).exit_code == 2


@pytest.mark.parametrize("lacking", ["tokenizer", "weights", "classifies"])
def test_a_model_that_would_pass_anything_is_refused(cli, saved, lacking):
    folder, layers = saved
    if lacking == "tokenizer":
        (folder / "vocab.txt").unlink()
    elif lacking == "weights":
        kept = {key: value for key, value in layers.state_dict().items() if "classifier" not in key}
        layers.save_pretrained(folder, state_dict=kept)
    else:
        layers.distilbert.save_pretrained(folder)
    result = cli("models", "fetch", folder)
    assert (result.exit_code, files.fetched_names()) == (2, [])
    assert lacking in result.stderr.splitlines()[-1].replace(str(folder), "")
