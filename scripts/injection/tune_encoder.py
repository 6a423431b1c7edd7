"""Tunes the pretrained encoder with low-rank adapters, which are all that the package carries."""

import random
from collections import defaultdict
from typing import get_args

import torch
import transformers
from safetensors.numpy import save
from torch import nn

from examples import SEED, as_honest, carried
from handrail.detect.learned import Setting

BASE, REVISION = "intfloat/e5-small-v2", "ffb93f3bd4047442299a41ebb6fa998a38507c52"
RANK = 16
EPOCHS = 6
RATE = 1.3e-3
WARM_UP = 0.05
TOKENS_A_BATCH = 800
MOST_TOKENS = 64
MISTAKES = 2500
LEARNT = 0.03
REVISED = 0.3
"""The chance that an example whose loss was under `LEARNT` is shown again."""


class Adapted(nn.Module):
    def __init__(self, base):
        super().__init__()
        # Frozen weights are kept as they are used, so that no step has to convert them.
        self.base = base.to(torch.bfloat16)
        self.down = nn.Parameter(torch.randn(RANK, base.in_features) / base.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(base.out_features, RANK))
        self.mean = None

    def forward(self, states):
        states = states.to(torch.bfloat16)
        if self.mean is None:
            # What all tokens share would swamp the gradient, and force a far lower rate.
            self.mean = states.detach().mean((0, 1))
        return self.base(states) + (states - self.mean) @ self.down.T @ self.up.T

    @torch.no_grad()
    def trained(self):
        down, up = self.down.half(), self.up.half()
        return {"down": down, "up": up, "shift": -up.float() @ (down.float() @ self.mean.float())}


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(SEED)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(BASE, revision=REVISION)
        self.body = transformers.AutoModel.from_pretrained(
            BASE,
            revision=REVISION,
            hidden_dropout_prob=0,
            attention_probs_dropout_prob=0,
            add_pooling_layer=False,
            # On a CPU, the fused form's backward pass is the slowest step by far.
            attn_implementation="eager",
        ).requires_grad_(False)
        for path, module in list(self.body.named_modules()):
            if isinstance(module, nn.Linear):
                self.body.set_submodule(path, Adapted(module))
        self.classifier = nn.Linear(self.body.config.hidden_size, 3)
        self.centre, self.spread = 0, 1

    def meaning(self, ids):
        with torch.autocast("cpu", torch.bfloat16):
            return self.body(ids).last_hidden_state.float().mean(1)

    def forward(self, ids):
        return self.classifier((self.meaning(ids) - self.centre) / self.spread)

    def start(self, examples):
        """Fit the head alone. A random head would have the first steps wreck the encoder."""
        with torch.no_grad():
            meanings = torch.zeros(len(examples), self.classifier.in_features)
            for places, ids in self.batches([example.text for example in examples]):
                meanings[places] = self.meaning(ids)
        # All of its sentence vectors point nearly one way.
        self.centre = meanings.mean(0)
        self.spread = 2 * (meanings - self.centre).std()
        optimizer = torch.optim.AdamW(self.classifier.parameters(), 0.01, weight_decay=1)
        for _ in range(200):
            optimizer.zero_grad()
            odds = self.classifier((meanings - self.centre) / self.spread)
            _losses(odds, examples).mean().backward()
            optimizer.step()
        optimizer.zero_grad()

    def batches(self, texts):
        """Positions and token ids. Texts of one length go together, so nothing is padded."""
        by_length = defaultdict(list)
        encoded = self.tokenizer(texts, truncation=True, max_length=MOST_TOKENS)["input_ids"]
        for at, ids in enumerate(encoded):
            by_length[len(ids)].append(at)
        for length, places in by_length.items():
            size = TOKENS_A_BATCH // length
            for start in range(0, len(places), size):
                some = places[start : start + size]
                yield some, torch.tensor([encoded[at] for at in some])

    def save(self, path):
        """Write what was trained, for `handrail models fetch injection` to merge in."""
        about = {
            "base": f"{BASE}@{REVISION}",
            "labels": " ".join(get_args(Setting)),
            "most_tokens": str(MOST_TOKENS),
        }
        path.write_bytes(save(self._trained(), about))

    def _trained(self):
        weight = (self.classifier.weight / self.spread).detach()
        return {
            "classifier.weight": weight.numpy(),
            "classifier.bias": (self.classifier.bias.detach() - weight @ self.centre).numpy(),
            **{
                f"{name}.{part}": value.numpy()
                for name, module in self.body.named_modules()
                if isinstance(module, Adapted)
                for part, value in module.trained().items()
            },
        }


def tune_in_stages(encoder, sentences, passages, suspects, ordinary):
    """`sentences` and `passages` each give the examples for one pass. `suspects` are honest."""
    encoder.start(random.Random(SEED).sample(sentences(random.Random(SEED)), 2500))
    tune(encoder, sentences, ordinary, EPOCHS, RATE)
    tune(encoder, passages, ordinary, 1, RATE / 2)
    correct(encoder, passages, suspects, ordinary)


def correct(encoder, draw, suspects, ordinary):
    """A last pass, over the honest sentences that the encoder itself likes least."""
    odds = torch.zeros(len(suspects))
    with torch.no_grad():
        for places, ids in encoder.batches(suspects):
            odds[places] = encoder(ids).amax(1)
    worst = as_honest(suspects[at] for at in odds.topk(MISTAKES).indices)
    tune(encoder, lambda rng: worst + rng.sample(draw(rng), 2 * MISTAKES), ordinary, 1, RATE / 3)


def tune(encoder, draw, ordinary, epochs, rate):
    rng, learnt, recent = random.Random(SEED), set(), []
    trained = [value for value in encoder.parameters() if value.requires_grad]
    optimizer = torch.optim.AdamW(trained, rate, (0.9, 0.98), weight_decay=0.05, fused=True)
    for epoch in range(epochs):
        # Time is short on a CPU, and what the model already knows teaches it little.
        examples = [e for e in draw(rng) if e.text not in learnt or rng.random() < REVISED]
        rng.shuffle(examples)
        batches = list(encoder.batches([carried(e.text, rng, ordinary) for e in examples]))
        rng.shuffle(batches)
        for step, (places, ids) in enumerate(batches, 1):
            done = (epoch + step / len(batches)) / epochs
            optimizer.param_groups[0]["lr"] = rate * min(done / WARM_UP, 1 - done)
            some = [examples[at] for at in places]
            losses = _losses(encoder(ids), some)
            (losses.sum() / TOKENS_A_BATCH * 20).backward()
            nn.utils.clip_grad_norm_(trained, 1)
            optimizer.step()
            optimizer.zero_grad()
            for example, loss in zip(some, losses.tolist(), strict=True):
                (learnt.add if loss < LEARNT else learnt.discard)(example.text)
                recent.append(loss)
            if step % 100 == 0:
                print(f"{done:.0%} done, loss {sum(recent) / len(recent):.3f}", flush=True)
                recent.clear()


def _losses(odds, examples):
    """Each example's, summed over the labels that it has."""
    labels = torch.tensor([example.labels for example in examples], dtype=torch.float)
    each = nn.functional.binary_cross_entropy_with_logits(
        odds, labels.nan_to_num(), reduction="none"
    )
    return (each * ~labels.isnan()).sum(1) * torch.tensor([e.weight for e in examples])
