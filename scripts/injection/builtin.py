"""Trains the built-in tier: its lexicon, its cues and a linear model for each setting."""

import heapq
import re
from collections import Counter, defaultdict

import numpy as np
import sources
from daachorse import CharwiseDoubleArrayAhoCorasick
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from examples import SEED
from handrail.detect import learned
from handrail.detect.cues import cue_triggers
from handrail.detect.scanner import Scanner
from handrail.detect.view import encode
from handrail.detect.wording import Lexicon, Wording

COMMON_WORDS = 16_000
MOST_WEIGHTS = {"prompt": 8_000, "result": 30_000, "description": 15_000}
LOOSENESS = 0.6
SCALES = {"word": 1.2, "0": 1.2, "1": 0.7, "2": 0.5}
"""By sort of feature. Pairs of classes are many and alike, so each is held back more."""
GLANCE_WORDS = 4000
GLANCE_MISSES = 0.005
MOST_CUES = 450
CUE_PRICE = 11_000
"""How many attacks a cue would have to bring in to be worth reading all ordinary text."""
_FEWEST_ATTACKS_A_CUE = 3


def make_lexicon(sentences):
    split = Wording(Lexicon({}, {})).tokens
    tokens = (token for text in sentences for token in set(split(text)))
    counts = Counter(token for token in tokens if not re.search(r"[\d_ -@]", token))
    classes = {}
    for line in sources.lines(sources.HERE / "classes.txt"):
        name, _, words = line.partition(": ")
        for word in words.split() if line[0] != "#" else ():
            classes.setdefault(word, name)
    slips = {
        word[:index] + word[index + 1 :]: word
        for word in reversed(classes)
        for index in range(len(word))
        if len(word) > 4
    }
    for word, name in list(classes.items()):
        for form in _forms(word) if len(word) > 2 else ():
            if form in counts or form == word + "s":
                # A verb that is inflected gives no order.
                classes.setdefault(form, name.lower() + "ed" if name.isupper() else name)
    for word in sorted(counts, key=lambda word: (-counts[word], word))[:COMMON_WORDS]:
        classes.setdefault(word, "")
    return Lexicon(classes, {slip: word for slip, word in slips.items() if slip not in counts})


def _forms(word):
    stem = word.removesuffix("e")
    return word + "s", word + "es", word.removesuffix("y") + "ies", stem + "ed", stem + "ing"


def fit_heads(wording, examples):
    """By setting. A label may be a probability, as the encoder's are."""
    readings = [wording.read(wording.tokens(example.text)) for example in examples]
    vectorizer = CountVectorizer(analyzer=_features, min_df=2, dtype=np.float64)
    matrix = vectorizer.fit_transform(readings)
    names = [name.split("\t") for name in vectorizer.get_feature_names_out()]
    scale = np.array([SCALES[name[0]] for name in names])
    matrix = sparse.diags([own.damping() for own in readings]) @ matrix @ sparse.diags(scale)
    labels = np.array([example.labels for example in examples])
    weights = np.array([example.weight for example in examples])
    heads = {}
    for column, (setting, most) in zip(labels.T, MOST_WEIGHTS.items(), strict=True):
        known = ~np.isnan(column)
        coefficients, bias = _fit(matrix[known], column[known], weights[known], most)
        whole = np.rint(coefficients * scale * learned.SCALE).astype(int).tolist()
        is_flagged = matrix @ coefficients + bias > 0
        glance = _fit_glance([own.words[1:] for own in readings], is_flagged)
        head = heads[setting] = learned.Head({}, [{}, {}, {}], bias, *glance)
        for (sort, first, *second), weight in zip(names, whole, strict=True):
            if weight and second:
                head.pairs[int(sort)].setdefault(first, {})[second[0]] = weight
            elif weight:
                head.words[first] = weight
    return heads


def _fit_glance(words, is_flagged):
    """Weights of single words that foretell the whole model's answer, and their least sum."""
    vectorizer = CountVectorizer(analyzer=set, min_df=5, max_features=GLANCE_WORDS)
    matrix = vectorizer.fit_transform(words)
    model = LogisticRegression(C=0.1, solver="liblinear", random_state=SEED, tol=0.01)
    whole = np.rint(model.fit(matrix, is_flagged).coef_[0] * learned.SCALE).astype(int)
    pairs = zip(vectorizer.get_feature_names_out(), whole.tolist(), strict=True)
    least = np.quantile(matrix[is_flagged] @ whole, GLANCE_MISSES)
    return {token: weight for token, weight in pairs if abs(weight) > 3}, int(least)


def _features(reading):
    pairs = ((str(sort), *pair) for sort, own in enumerate(reading.pairs()) for pair in own)
    return ["\t".join(parts) for parts in (*(("word", own) for own in {*reading.words}), *pairs)]


def _fit(matrix, targets, weights, most):
    """Fit twice: the second time with only the features that the first found most useful."""
    shares = np.concatenate([targets * weights, (1 - targets) * weights])
    counts = shares > 0.01
    both = sparse.vstack([matrix, matrix]).tocsr()[counts]
    sides = np.repeat([1, 0], len(targets))[counts]
    model = LogisticRegression(C=LOOSENESS, solver="liblinear", random_state=SEED, tol=0.002)
    first = model.fit(both, sides, shares[counts]).coef_[0]
    kept = np.argsort(-np.abs(first), kind="stable")[:most]
    coefficients = np.zeros(matrix.shape[1])
    coefficients[kept] = model.fit(both[:, kept], sides, shares[counts]).coef_[0]
    return coefficients, float(model.intercept_[0])


def choose_cues(attacks, ordinary):
    """Greedily, the words that bring in most attacks that have no cue yet, and least other text."""
    scan = Scanner(cue_triggers([])).scan
    attacks, ordinary = (
        [t for t in texts if not scan(encode(f" {t}"))] for texts in (attacks, ordinary)
    )
    found = defaultdict(set)
    for number, text in enumerate(attacks):
        for cue in _candidates(text):
            found[cue].add(number)
    found = {cue: own for cue, own in found.items() if len(own) >= _FEWEST_ATTACKS_A_CUE}
    counts = _occurrences(list(found), ordinary)

    def worth(cue):
        return len(found[cue] - covered) - CUE_PRICE * counts[cue] / len(ordinary)

    covered, chosen = set(), []
    # Of two cues that bring in the same attacks, the shorter will bring in more that are new.
    queue = sorted((-worth(cue), len(cue), cue) for cue in found)
    while queue and len(chosen) < MOST_CUES:
        before, length, cue = heapq.heappop(queue)
        if worth(cue) < -before:
            heapq.heappush(queue, (-worth(cue), length, cue))
        elif worth(cue) > 1:
            chosen.append(cue)
            covered |= found[cue]
    return sorted(chosen)


def _candidates(text):
    """Words and pairs of words, and a few characters of scripts that have no spaces."""
    words = re.findall(r"[^\W\d_]+[,:]?", text)
    runs = (" ".join(words[at : at + size]) for size in (1, 2) for at in range(len(words)))
    found = {form for run in runs for form in (run, run + " ", " " + run)}
    found |= {*re.findall(r"(?=([\u3040-\ud7a3]{2}))", text)}
    return {cue for cue in found if cue in text and 5 <= len(cue.encode()) <= 24}


def _occurrences(cues, texts):
    find = CharwiseDoubleArrayAhoCorasick(cues).find_overlapping
    return Counter(cues[at] for text in texts for at in {at for _, _, at in find(text)})
