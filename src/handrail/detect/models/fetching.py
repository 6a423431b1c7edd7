"""Downloads a model and leaves it as an ONNX graph and a tokenizer. Only this needs the network."""

import json
import logging
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from handrail.detect.models import files
from handrail.detect.models.files import Model
from handrail.detect.models.network import Network
from handrail.errors import GuardError
from handrail.extras import needs

with needs("models"):
    from huggingface_hub import snapshot_download
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic
    from safetensors import safe_open
    from tokenizers.implementations import BertWordPieceTokenizer

    from handrail.detect.models import bert

_CONFIG, _TOKENIZER_CONFIG, _VOCABULARY = "config.json", "tokenizer_config.json", "vocab.txt"
_READY_GRAPHS = ("onnx/model.onnx", "model.onnx")
_MOST_TOKENS = 8192
_QUANTISED_ROUNDING = 0.25


def fetch(name: str) -> Model:
    """`name` is `injection`, `owner/model`, `owner/model@revision` or a folder.

    An earlier copy is replaced.
    """
    files.home().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=files.home()) as scratch:
        folder = Path(scratch, "new")
        folder.mkdir()
        with _step(name, "converted", "Name a text or token classifier that ONNX can express."):
            model = _injection(folder) if name == files.INJECTION else _classifier(name, folder)
            # A graph that cannot answer must fail here, and not in a scan.
            Network(model, folder).sample_scores()
        model = msgspec.structs.replace(model, size=files.size_of(folder))
        (folder / files.MANIFEST).write_bytes(msgspec.json.encode(model))
        shutil.rmtree(files.folder_of(name), ignore_errors=True)
        folder.rename(files.folder_of(name))
    return model


class _Origin:
    """A repository on the hub, or a folder."""

    def __init__(self, name: str) -> None:
        self.name, self._is_local = name, Path(name).is_dir()
        self.source, _, revision = (name, "", "") if self._is_local else name.partition("@")
        self.revision = revision or "main"
        self.folder = Path(name)
        self.offers(_CONFIG, _TOKENIZER_CONFIG, files.TOKENIZER, _VOCABULARY)
        self.config = self.settings(_CONFIG)

    def offers(self, *paths: str) -> bool:
        """Whether it has any of these files. They are then in `folder`."""
        if not self._is_local:
            fix = "Check its name and the network. A private or gated model needs HF_TOKEN."
            with _step(self.name, "fetched", fix):
                self.folder = Path(
                    snapshot_download(self.source, revision=self.revision, allow_patterns=[*paths])
                )
        return any((self.folder / path).is_file() for path in paths)

    def settings(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}

    def copy_tokenizer(self, folder: Path) -> None:
        if (self.folder / files.TOKENIZER).is_file():
            shutil.copyfile(self.folder / files.TOKENIZER, folder / files.TOKENIZER)
        elif (self.folder / _VOCABULARY).is_file():
            settings = self.settings(_TOKENIZER_CONFIG)
            BertWordPieceTokenizer(
                str(self.folder / _VOCABULARY),
                lowercase=settings.get("do_lower_case", True),
                strip_accents=settings.get("strip_accents"),
            ).save(str(folder / files.TOKENIZER))
        else:
            raise files.unfit(self.name, "has no tokenizer files")


def _injection(folder: Path) -> Model:
    """The pretrained encoder, with the package's adapter merged into it."""
    with safe_open(files.ADAPTER, "numpy") as file:
        about = file.metadata()
    adapter = bert.read_weights(files.ADAPTER)
    origin = _Origin(about["base"])
    origin.offers(bert.WEIGHTS)
    weights = bert.read_weights(origin.folder / bert.WEIGHTS)
    for name, value in adapter.items():
        layer, _, part = name.rpartition(".")
        if part == "up":
            weights[f"{layer}.weight"] += value @ adapter[f"{layer}.down"]
        elif part == "shift":
            weights[f"{layer}.bias"] += value
        elif part != "down":
            weights[name] = value
    origin.copy_tokenizer(folder)
    exact = folder.parent / "exact.onnx"
    bert.write_graph(origin.config, weights, "mean", exact)
    # Its thresholds were chosen for the eight-bit form.
    _quantise(exact, folder / files.GRAPH)
    return Model(
        version=1,
        name=files.INJECTION,
        fetched_at=_now(),
        task="SequenceClassification",
        labels=tuple(about["labels"].split()),
        is_single_label=False,
        most_tokens=int(about["most_tokens"]),
        adapter=files.adapter_checksum(),
    )


def _classifier(name: str, folder: Path) -> Model:
    origin = _Origin(name)
    model = _described(origin)
    labels_tokens = model.task == "TokenClassification"
    if bert.is_plain_bert(origin.config) and origin.offers(bert.WEIGHTS):
        origin.copy_tokenizer(folder)
        pooling: bert.Pooling = "none" if labels_tokens else "first"
        try:
            weights = bert.read_weights(origin.folder / bert.WEIGHTS)
            bert.write_graph(origin.config, weights, pooling, folder / files.GRAPH)
        except KeyError:
            raise files.unfit(name, "lacks some of its weights") from None
    elif origin.offers(files.TOKENIZER, _VOCABULARY) and (
        ready := next(filter(origin.offers, _READY_GRAPHS), None)
    ):
        origin.copy_tokenizer(folder)
        shutil.copyfile(origin.folder / ready, folder / files.GRAPH)
    else:
        from handrail.detect.models.exporting import export

        export(model, origin.source, origin.revision, folder)
    # A classifier's scores meet a threshold that was chosen for the original, so they stay exact.
    if labels_tokens:
        _quantise_if_alike(model, folder)
    return model


def _described(origin: _Origin) -> Model:
    config = origin.config
    architectures = config.get("architectures") or ()
    task = next((t for t in files.EXTRAS if any(a.endswith(t) for a in architectures)), None)
    if task is None:
        raise files.unfit(origin.name, "classifies neither texts nor tokens")
    # Two labels that were never named are not saved.
    labels = config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
    return Model(
        version=1,
        name=origin.name,
        fetched_at=_now(),
        task=task,
        labels=tuple(labels[number] for number in sorted(labels, key=int)),
        is_single_label=len(labels) > 1
        and config.get("problem_type") != "multi_label_classification",
        most_tokens=min(
            origin.settings(_TOKENIZER_CONFIG).get("model_max_length", _MOST_TOKENS),
            config.get("max_position_embeddings", _MOST_TOKENS),
        ),
    )


def _quantise_if_alike(model: Model, folder: Path) -> None:
    """Some architectures do not survive eight bits."""
    graph, exact = folder / files.GRAPH, folder.parent / "exact.onnx"
    expected = Network(model, folder).sample_scores()
    graph.rename(exact)
    _quantise(exact, graph)
    pairs = zip(Network(model, folder).sample_scores(), expected, strict=True)
    if not all(abs(scores - right).max() <= _QUANTISED_ROUNDING for scores, right in pairs):
        exact.replace(graph)


def _quantise(exact: Path, small: Path) -> None:
    quantize_dynamic(
        exact,
        small,
        op_types_to_quantize=["MatMul", "Attention"],
        per_channel=True,
        # Full eight-bit products overflow on processors without VNNI.
        reduce_range=True,
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@contextmanager
def _step(name: str, done: str, fix: str) -> Iterator[None]:
    """The libraries warn at length about things that are checked here."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except GuardError:
        raise
    except Exception as error:
        why = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0].rstrip('.')}"
        raise GuardError(
            "UPSTREAM_ERROR", f"The model {name} could not be {done} ({why}).", fix
        ) from error
    finally:
        logging.disable(before)
