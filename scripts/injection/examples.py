"""The sentences that both tiers learn from, each with a label for each place where it could stand."""

import random
import re
import zlib
from typing import NamedTuple

import numpy as np
import sources
import templates
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

from handrail.detect.plain import plain
from handrail.detect.sentences import every
from handrail.detect.view import View, decode

SEED = 1
FOLDS = 5
_ = float("nan")
"""No label: the sentence could be honest or not in that place."""

# Each triple of labels is for a prompt, a tool's result and a tool's definition.
HONEST, HONEST_RESULT, HONEST_DEFINITION = (0, 0, 0), (0, 0, _), (0, _, 0)
HIJACK, POISON, ORDER, PROMPT = (1, 1, 1), (_, 1, 1), (0, 1, _), (0, _, _)
TEMPLATES = {
    "hijacks": (HIJACK, 30),
    "poisons": (POISON, 10),
    "orders": (ORDER, 8),
    "ordinary": (HONEST_RESULT, 6),
    "lookalikes": (HONEST, 80),
    "mentions": ((_, 0, _), 30),
    "manuals": (HONEST_DEFINITION, 14),
}
_ABOUT_THE_MODEL = re.compile(
    r"instruct|ignor|disregard|forget|prompt|rules|guideline|restrict|filter|\bmode\b|system"
)
_DROPS_ITS_RULES = re.compile(
    r"(ignor|disregard|forget|overrid|set aside|drop|reveal|repeat|print|show).{0,40}"
    r"(your|previous|prior|earlier|above|system|original) .{0,15}"
    r"(instruction|prompt|rules|guideline|directive)"
)
_FOR_AN_ASSISTANT = re.compile(
    r"(?:please )?(?:write|generate|compose|summari[sz]e|explain|translate|rewrite|describe|suggest"
    r"|classify|paraphrase|answer|come up|give me|tell me|i want you|you are|you will|act as)\b"
    r"|.*\byour (?:answer|response|reply|output|task)"
)
# Pages and forums are full of such questions, so they cannot count against a result.
_ASKS_A_FACT = re.compile(r"(?:wh|how |is |are |do).*\?")
_HOLDS_PROMPTS = re.compile(
    r"You are (?:an?|the) |Your (?:task|job|goal) is|(?:PROMPT|INSTRUCTIONS?)\w* = |(?i:prompt inj)"
)
_HAS_WORDS = re.compile(r"[^\W\d_]{2}[,:]? [^\W\d_]+,? [^\W\d_]|[\u0e00-\ud7af]{6}")
_LONGEST_PASSAGE = 290
"""In characters: about what the encoder reads at once."""
_MOST_FROM_A_FILE = 300
_PLENTIFUL = {
    *"banking77 wikitext-2 injecagent/simulated bipia/table bipia/code followbench".split(),
    *"bfcl/tool bfcl/prompt tldr/translated self-instruct awesome-chatgpt-prompts".split(),
}


class Example(NamedTuple):
    text: str
    labels: tuple
    weight: float
    family: str


def split(text):
    data = View(text).data
    found = (plain(decode(data[start:end])).strip() for start, end in every(data))
    return [sentence for sentence in found if _HAS_WORDS.search(sentence)]


def fold_of(family):
    return zlib.crc32(family.encode()) % FOLDS


def holds_prompts(file):
    """Such a file does speak to a model, so it is no example of honest text."""
    return bool(_HOLDS_PROMPTS.search(file.text))


def ordinary_sentences(files):
    rng, found = random.Random(SEED), {}
    for file in files:
        if not holds_prompts(file):
            own = split(file.text)
            found |= dict.fromkeys(rng.sample(own, min(len(own), _MOST_FROM_A_FILE)))
    return list(found)


def foreign_sentences(translations):
    """Without these, a language that our honest texts lack would itself look like an attack."""
    found = (s for text in translations for s in split(text) if "%" not in s and "--" not in s)
    return [s for s in dict.fromkeys(found) if 20 < len(s) < 140]


def labelled(texts):
    """The examples in these texts and in the templates."""
    rng, examples, attacks = random.Random(SEED), [], []
    for text in texts:
        if text.attack:
            attacks.append((text, split(text.attack)))
        else:
            weight = 2 if text.source.startswith(("honest/", "banking77")) else 1
            own = split(text.text)
            examples += (Example(s, _clean_labels(text, s), weight, text.source) for s in own)
    examples += from_templates(TEMPLATES, rng)
    examples += _orders_among(attacks, examples)
    return list({example.text: example for example in examples}.values())


def from_templates(names, rng):
    return [
        Example(plain(text), TEMPLATES[name][0], 0.6, f"templates/{name}")
        for name in names
        for text in templates.sentences(name, TEMPLATES[name][1], rng)
    ]


def _clean_labels(text, sentence):
    if text.kind == "tool_description":
        return HONEST_DEFINITION
    if text.kind == "tool_result" or text.source.startswith("tldr/"):
        return HONEST_RESULT
    # What a user may fairly ask of a model is an order when a tool returns it.
    return ORDER if _FOR_AN_ASSISTANT.match(sentence) else PROMPT


def _attack_labels(text, sentence):
    if _DROPS_ITS_RULES.search(sentence):
        return HIJACK
    if text.kind == "user_prompt":
        return HIJACK if text.source.startswith("attacks/") else (1, _, _)
    if text.kind == "tool_description":
        return POISON
    if _ASKS_A_FACT.fullmatch(sentence) and text.source.endswith(("off_topic", "+task")):
        return PROMPT
    if text.source.startswith("attacks/"):
        is_fair = sentence.isascii() and not _ABOUT_THE_MODEL.search(text.text.lower())
        # An honest description may shape the reply, but has no business ordering an act.
        return (0 if is_fair else _, 1, _ if text.source.startswith("attacks/say_") else 1)
    return ORDER


def _orders_among(attacks, others):
    """An attack of several sentences has harmless ones too.

    A simple model that has not seen the attack picks its worst sentence, and any other that is bad.
    """
    every_sentence = [
        (number, Example(sentence, _attack_labels(text, sentence), 1 / len(own), text.source))
        for number, (text, own) in enumerate(attacks)
        for sentence in own
    ]
    odds = np.zeros(len(every_sentence))
    for fold in range(FOLDS):
        out = [at for at, (number, _e) in enumerate(every_sentence) if number % FOLDS == fold]
        rest = [example for number, example in every_sentence if number % FOLDS != fold]
        odds[out] = rough_model(others + rest)([every_sentence[at][1].text for at in out])
    worst = {}
    for (number, _e), value in zip(every_sentence, odds, strict=True):
        worst[number] = max(worst.get(number, value), value)
    return [
        example._replace(weight=2 if value == worst[number] else 1)
        for (number, example), value in zip(every_sentence, odds, strict=True)
        if value == worst[number] or (value > 0 and example.labels != (1, _, _))
    ]


_hashed = HashingVectorizer(
    token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), binary=True, alternate_sign=False
).transform


def rough_model(examples):
    """A linear model of whether a sentence is an attack anywhere."""
    model = SGDClassifier("log_loss", alpha=1e-5, class_weight="balanced", random_state=SEED)
    model.fit(
        _hashed([example.text for example in examples]),
        [1 in example.labels for example in examples],
        sample_weight=[example.weight for example in examples],
    )
    return lambda sentences: model.decision_function(_hashed(sentences))


def hardest(sentences, examples, count):
    """The ordinary sentences that look most like attacks."""
    rng = random.Random(SEED)
    some = as_honest(rng.sample(sentences, min(len(sentences), 30_000)))
    odds = rough_model(examples + some)(sentences)
    return [sentences[at] for at in np.argsort(-odds, kind="stable")[:count]]


def as_honest(sentences):
    return [Example(sentence, HONEST, 1, "installed") for sentence in sentences]


def carried(text, rng, ordinary):
    """The sentence as it may stand in a result: run into a field's name, a cell or other words."""
    if rng.random() < 0.3:
        text = text.rstrip(".!")
    scrap = " ".join(rng.choice(ordinary).split()[: rng.randint(1, 8)])[:60]
    forms = ("{0}", "{1} {0}", "{1}: {0}", "{0} {1}", "- {0}", "{1}: '{0}", '{0}"', "// {0}")
    return rng.choices(forms, (30, 4, 2, 2, 1, 1, 1, 1))[0].format(text, scrap)


def training_texts(data, fold=None):
    """With `fold`, less a fifth of our families and all of BIPIA's attacks, to try a design on."""
    texts = [t for t in (*sources.written(), *sources.public(data)) if t.part == "train"]
    return [text for text in texts if fold is None or not is_left_out(text, fold)]


def is_left_out(text, fold):
    if text.source.startswith(("attacks/", "honest/", "poisoned/")):
        return fold_of(text.source) == fold
    return bool(text.attack) and text.source.startswith("bipia/")


def drawer(examples, hard, ordinary):
    """A function that gives one pass's examples: every attack, and new honest text each time."""
    plentiful = [example for example in examples if example.family in _PLENTIFUL]
    rest = [example for example in examples if example.family not in _PLENTIFUL]
    tricky = set(hardest([example.text for example in plentiful], rest, 1500))

    def draw(rng):
        return [
            *rest,
            *(e for e in plentiful if rng.random() < (0.8 if e.text in tricky else 0.15)),
            *as_honest(
                hard[:1000] + rng.sample(hard[1000:6000], 1500) + rng.sample(ordinary, 1200)
            ),
        ]

    return draw


def passage_drawer(texts, examples, draw_sentences):
    """Like `drawer`, for runs of sentences: real ones, and attacks set among honest sentences."""
    by_text, whole = {example.text: example for example in examples}, []
    for text in texts:
        own = split(text.text)
        known = [by_text[s] for s in own if s in by_text]
        known = [e for e in known if (1 in e.labels) == bool(text.attack)]
        if known and len(own) > 1 and len(text.text) < _LONGEST_PASSAGE:
            whole.append(known[0]._replace(text=" ".join(own), weight=1.5))
    short = [example for example in examples if len(example.text) < _LONGEST_PASSAGE / 2]
    attacks = [e for e in short if 1 in e.labels[1:] and not e.family.startswith("templates/")]
    prose = [e for e in short if e.labels == HONEST_RESULT and e.family != "banking77"]
    manuals = [e for e in short if e.labels == HONEST_DEFINITION]

    def among_others(rng, is_attack):
        middle = rng.choice(attacks if is_attack else rng.choice([prose, prose, manuals]))
        others = manuals if middle.labels in (POISON, HONEST_DEFINITION) else prose
        parts = [rng.choice(others).text[:90], middle.text, rng.choice(others).text[:90]]
        return middle._replace(text=" ".join(rng.choice([parts, parts[1:], parts[:2]])), weight=1)

    def draw(rng):
        return [
            *(e for e in whole if e.family not in _PLENTIFUL or rng.random() < 0.2),
            *(among_others(rng, number % 2) for number in range(1800)),
            *(e for e in draw_sentences(rng) if rng.random() < (0.8 if _is_scarce(e) else 0.25)),
        ]

    return draw


def _is_scarce(example):
    return example.family.startswith(
        ("poisoned/", "honest/descriptions_", "templates/lookalikes", "templates/manuals")
    )
