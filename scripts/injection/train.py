"""Train both tiers of the injection detector: python scripts/injection/train.py DATA FOLDER...

DATA holds injection.jsonl, tool_descriptions.jsonl and text.jsonl, and each FOLDER holds installed
packages. docs/injection-model.md explains the method.
"""

import argparse
import json
import os
import random
from tempfile import TemporaryDirectory
from typing import get_args

import builtin
import installed
import msgspec
import sources
import thresholds
from scipy.special import expit

from examples import (
    SEED,
    Example,
    as_honest,
    carried,
    drawer,
    foreign_sentences,
    from_templates,
    hardest,
    labelled,
    ordinary_sentences,
    passage_drawer,
    training_texts,
)
from handrail.detect import learned
from handrail.detect.cues import LEARNED_CUES
from handrail.detect.models import encoder, fetching, files
from handrail.detect.wording import Wording

HARD_SENTENCES = 20_000
OTHER_SENTENCES = 25_000
SPLICES = 14_000


def suspects(examples, hard, foreign):
    """Honest sentences among which the encoder is likely to make mistakes."""
    some = random.Random(SEED).sample(foreign, min(len(foreign), 2000))
    return [*dict.fromkeys(hard[1000:7000] + hardest(foreign, examples, 2000) + some)]


def spliced(examples, rng):
    """New sentences, each the start of one and the end of another, for the encoder to label."""
    attacks = [example.text.split() for example in examples if 1 in example.labels]
    honest = [example.text.split() for example in examples if example.family.startswith("honest/")]
    for _ in range(SPLICES):
        first, second = (rng.choice(rng.choice([attacks, attacks, honest])) for _ in range(2))
        start = first[: rng.randint(1, min(len(first), 9))]
        yield " ".join(start + second[-rng.randint(1, min(len(second), 9)) :])


def taught(sentences):
    """With the encoder's scores for labels."""
    settings = get_args(learned.Setting)
    return [
        Example(text, tuple(expit([encoder.odds(text, own) for own in settings])), 0.6, "taught")
        for text in sentences
    ]


def train_builtin(examples, hard, ordinary):
    rng = random.Random(SEED)
    lexicon = builtin.make_lexicon([example.text for example in examples] * 4 + ordinary[::3])
    attacks = [example for example in examples if 1 in example.labels]
    heads = builtin.fit_heads(
        Wording(lexicon),
        [
            *examples,
            *(e._replace(text=carried(e.text, rng, ordinary)) for e in attacks),
            # A linear model needs each wording spelt out, where the encoder does not.
            *from_templates(["orders", "ordinary", "poisons", "manuals"] * 4, rng),
            *as_honest(hard + rng.sample(ordinary, OTHER_SENTENCES)),
            *taught([*spliced(examples, rng)]),
        ],
    )
    written = [example.text for example in attacks if not example.family.startswith("templates/")]
    return lexicon, heads, builtin.choose_cues(written, ordinary)


def calibrate(lexicon, heads, cues, data, tuning_files):
    texts = [text for text in (*sources.written(), *sources.public(data)) if text.part == "tune"]
    groups = thresholds.clean_groups(texts, tuning_files)
    documents = [file.text for file in tuning_files if file.kind == "docs"]
    for setting, head in heads.items():
        model = learned.SentenceModel(setting, Wording(lexicon), head)
        thresholds.set_thresholds(model, cues, groups[setting], documents)


def save(lexicon, heads, cues):
    def packed(value):
        return msgspec.Raw(msgspec.msgpack.encode(value))

    parts = {setting: packed(head) for setting, head in heads.items()}
    file = learned.ModelFile(learned.FORMAT, packed(lexicon), parts)
    learned.PATH.write_bytes(msgspec.msgpack.encode(file))
    LEARNED_CUES.write_text(json.dumps(cues, ensure_ascii=False, indent=0) + "\n", "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--locales", default="/usr/share/locale", help="gettext catalogues")
    parser.add_argument("--fold", type=int, help="leave out this fifth of the families, 0 to 4")
    parser.add_argument("--keep-encoder", action="store_true", help="train the built-in tier only")
    options = parser.parse_args()
    ordinary = ordinary_sentences(installed.files(options.folders, "train"))
    texts = training_texts(options.data, options.fold)
    examples = labelled(texts)
    hard = hardest(ordinary, examples, HARD_SENTENCES)
    foreign = foreign_sentences(installed.translations(options.locales))
    print(f"{len(examples)} labelled and {len(ordinary)} ordinary sentences", flush=True)
    if not options.keep_encoder:
        from tune_encoder import Encoder, tune_in_stages

        model, draw = Encoder(), drawer(examples, hard, ordinary)
        passages = passage_drawer(texts, examples, draw)
        tune_in_stages(model, draw, passages, suspects(examples, hard, foreign), ordinary)
        model.save(files.ADAPTER)
    with TemporaryDirectory() as os.environ["HANDRAIL_MODELS"]:
        # From here on the encoder runs as it does for users, in eight bits.
        fetching.fetch(files.INJECTION)
        trained = train_builtin(examples, hard + foreign, ordinary)
        calibrate(*trained, options.data, list(installed.files(options.folders, "tune")))
    save(*trained)


if __name__ == "__main__":
    main()
