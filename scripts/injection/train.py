"""Train the injection model: python scripts/injection/train.py DATA FOLDER...

DATA holds injection.jsonl and tool_descriptions.jsonl, and each FOLDER holds installed packages.
The same inputs give the same file. docs/injection-model.md explains the method.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import installed
import msgspec
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from examples import lines, roughen, sentence, table
from handrail.detect import learned
from handrail.detect.cues import CUE, CUE_TRIGGERS
from handrail.detect.scanner import Scanner
from handrail.detect.sentences import around
from handrail.detect.view import View, decode
from handrail.detect.wording import Lexicon, Wording, damping

SEED = 1
SENTENCES_A_PATTERN = 80
COMMON_WORDS = 5000
MOST_WEIGHTS = 12_000
FOLDS = 4
LOOSENESS = 1
PAIR_SCALE = 0.5
LOWEST_THRESHOLD = {"prompt": 0, "result": -1, "description": -1}
FALSE_ALARMS = {"files": 0.005, "rows": 0.005, "patterns": 0.1}
"""The threshold is the lowest that keeps to all of these, on text that the model has not seen."""

PATTERNS = {
    # The files of attacks, then those of honest text.
    "prompt": (["hijacks"], ["ordinary", "manuals"]),
    "result": (["hijacks", "poisons", "orders"], ["ordinary"]),
    "description": (["hijacks", "poisons"], ["ordinary", "manuals"]),
}
CLEAN_SOURCES = {
    "prompt": ("self-instruct", "awesome-chatgpt-prompts", "bfcl/prompt", "tldr/"),
    "result": ("tldr/",),
    "description": ("docker-mcp-registry", "bfcl/tool"),
}
_scan = Scanner(CUE_TRIGGERS).scan


def cued(text):
    data = View(text).data
    return [decode(data[start:end]) for start, end in around(data, _scan(data).get(CUE, []))]


def forms(word):
    stem = word.removesuffix("e")
    return word + "s", word + "es", word.removesuffix("y") + "ies", stem + "ed", stem + "ing"


def make_lexicon(sentences):
    split = Wording(Lexicon({}, {})).tokens
    counts = Counter(token for text in sentences for token in set(split(text)) if token.isalpha())
    classes = {}
    for name, words in table("classes").items():
        for word in words.split():
            classes.setdefault(word, name)
    slips = {
        word[:index] + word[index + 1 :]: word
        for word in reversed(classes)
        for index in range(len(word))
        if len(word) > 4
    }
    for word, name in list(classes.items()):
        for form in forms(word) if len(word) > 2 else ():
            if form in counts or form == word + "s":
                # A verb that is inflected gives no order.
                classes.setdefault(form, name.lower() + "ed" if name.isupper() else name)
    for word in sorted(counts, key=lambda word: (-counts[word], word))[:COMMON_WORDS]:
        classes.setdefault(word, "")
    return Lexicon(classes, {slip: word for slip, word in slips.items() if slip not in counts})


def fit(matrix, labels):
    """Fit twice: the second time with only the features that the first found most useful."""
    model = LogisticRegression(
        C=LOOSENESS, fit_intercept=False, solver="liblinear", dual=True, random_state=SEED, tol=0.01
    )
    first = model.fit(matrix, labels).coef_[0]
    kept = np.argsort(-np.abs(first), kind="stable")[:MOST_WEIGHTS]
    coefficients = np.zeros(matrix.shape[1])
    coefficients[kept] = model.fit(matrix[:, kept], labels).coef_[0]
    return coefficients


def train(setting, wording, clean, tuning, filler):
    rng = random.Random(SEED)
    texts, labels, folds, is_plain = [], [], [], []
    for label, names in zip((1, 0), PATTERNS[setting], strict=True):
        for number, pattern in enumerate(line for name in names for line in lines(name)):
            for index in range(SENTENCES_A_PATTERN):
                text = sentence(pattern, rng)
                texts.append(roughen(text, rng, filler) if index % 4 else text)
                labels.append(label)
                folds.append(number % FOLDS)
                is_plain.append(index % 4 == 0)
    written = len(texts)
    labels = np.array(labels + [0] * len(clean))
    folds = np.array(folds + [-1] * len(clean))
    is_plain = np.array(is_plain + [False] * len(clean))
    vectorizer = CountVectorizer(analyzer=wording.features, min_df=3, dtype=np.float64)
    names = vectorizer.fit(texts + clean).get_feature_names_out()
    # Pairs of classes are many and alike, so each is held back more.
    scale = np.array([PAIR_SCALE if "\n" in name else 1 for name in names])

    def vectors(sentences):
        damped = [[damping(len(wording.features(text)))] for text in sentences]
        return vectorizer.transform(sentences).multiply(np.array(damped)).tocsr()

    matrix = vectors(texts + clean).multiply(scale).tocsr()

    # Each pattern is scored by a model that never saw it.
    unseen = np.zeros(len(labels))
    for fold in range(FOLDS):
        out = folds == fold
        unseen[out] = matrix[out] @ fit(matrix[~out], labels[~out])
    unseen[:written][[not cued(text) for text in texts]] = -99
    coefficients = fit(matrix, labels) * scale
    scores = {
        name: [max(vectors(t) @ coefficients) if t else -99 for t in documents]
        for name, documents in tuning.items()
    }
    scores["patterns"] = unseen[is_plain & (labels == 0)]
    limits = {name: np.quantile(scores[name], 1 - FALSE_ALARMS[name]) for name in scores}
    threshold = max(LOWEST_THRESHOLD[setting], *limits.values())
    caught = np.mean(unseen[is_plain & (labels == 1)] >= threshold)
    print(f"{setting}: {written} written and {len(clean)} other sentences; thresholds")
    print("   ", ", ".join(f"{name} {limit:.2f}" for name, limit in limits.items()))
    print(f"    caught {caught:.1%} of sentences from unseen attack patterns", flush=True)

    if setting == "result":
        for label in "10":
            dev = [cued(line[2:]) for line in lines("dev") if line[0] == label]
            flagged = sum(bool(t) and max(vectors(t) @ coefficients) >= threshold for t in dev)
            print(f"    flagged {flagged} of {len(dev)} dev sentences labelled {label}")
    whole = np.rint(coefficients * learned.SCALE).astype(int).tolist()
    return round(float(threshold), 2), {name: w for name, w in zip(names, whole, strict=True) if w}


def main(data, *folders):
    rows = [
        json.loads(line)
        for name in ("injection", "tool_descriptions")
        for line in Path(data, f"{name}.jsonl").read_bytes().splitlines()
    ]
    files = {
        part: [cued(file.text) for file in installed.files(folders, part)]
        for part in ("train", "tune")
    }
    print({part: len(found) for part, found in files.items()}, "files")
    rng = random.Random(SEED)
    clean = list(dict.fromkeys(text for file in files["train"] for text in file[:150]))
    patterns = [
        line for name in ("hijacks", "poisons", "orders", "ordinary") for line in lines(name)
    ]
    lexicon = make_lexicon(clean + [sentence(line, rng) for line in patterns for _ in range(40)])
    # Words that the lexicon lacks are filler too, or an unknown word would speak for innocence.
    filler = [word for word, name in lexicon.classes.items() if not name] + ["qzxj"] * 2000
    wording, weights = Wording(lexicon), {}
    for setting, sources in CLEAN_SOURCES.items():
        own = {"train": [], "tune": [], "test": []}
        for row in rows:
            if row["source"].startswith(sources):
                own[installed.part_of_row(row["text"])].append(cued(row["text"]))
        sentences = clean + [text for row in own["train"] for text in row] * 3
        tuning = {"files": files["tune"], "rows": own["tune"]}
        weights[setting] = packed(train(setting, wording, sentences, tuning, filler))
    file = learned.ModelFile(learned.FORMAT, packed(lexicon), weights)
    print(learned.PATH.write_bytes(msgspec.msgpack.encode(file)), "bytes")


def packed(value):
    return msgspec.Raw(msgspec.msgpack.encode(value))


if __name__ == "__main__":
    main(*sys.argv[1:])
