"""Getting models, and what happens without them. The models here are tiny and untrained."""

import shutil
import sys
from importlib.util import find_spec

import pytest
from equipment import need

from handrail import PolicyError, load_policy
from handrail.detect.models import files
from handrail.detect.models.classifier import ClassifierDetector
from handrail.detect.models.network import load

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
    need(find_spec("transformers"), 'Run: pip install ".[convert]"')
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


def without_torch(monkeypatch):
    for name in ("torch", "transformers"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "handrail.detect.models.exporting", raising=False)


@pytest.mark.parametrize("task", ["SequenceClassification", "TokenClassification"])
def test_bert_is_fetched_without_torch_and_answers_as_the_original(
    cli, transformers, saved, monkeypatch, task
):
    import torch

    folder, _ = saved
    sizes = dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size"], 8)
    config = transformers.BertConfig(
        **sizes, num_hidden_layers=2, num_attention_heads=2, initializer_range=0.5
    )
    layers = getattr(transformers, f"BertFor{task}")(config).eval()
    layers.save_pretrained(folder)
    expected = layers(torch.tensor([[2, 6, 7, 3]])).logits[0].softmax(-1).detach().numpy()
    with monkeypatch.context() as patch:
        without_torch(patch)
        assert cli("models", "fetch", folder).exit_code == 0
    ((window,),) = load(str(folder), task).read(["Bad day"], 16)
    # A model for names is reduced to eight bits.
    assert window.scores == pytest.approx(expected, abs=0.05 if "Token" in task else 1e-4)


def test_another_architecture_needs_torch_unless_it_comes_as_onnx(cli, saved, monkeypatch):
    folder, _ = saved
    assert cli("models", "fetch", folder).exit_code == 0
    (expected,) = ClassifierDetector(str(folder), ["spam"], threshold=0)("bad day")
    without_torch(monkeypatch)
    assert '".[convert]"' in cli("models", "fetch", folder).stderr
    (folder / "onnx").mkdir()
    shutil.copy(files.folder_of(str(folder)) / files.GRAPH, folder / "onnx")
    assert cli("models", "fetch", folder).exit_code == 0
    assert ClassifierDetector(str(folder), ["spam"], threshold=0)("bad day") == [expected]
