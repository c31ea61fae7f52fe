"""Small PyTorch models, each with something that a shortcut to per-example gradients could get wrong."""

import random
from collections import OrderedDict

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

PROBES, WIDTH, CLASSES = 12, 6, 3


class Net(nn.Module):
    """A model made of a function and its parts."""

    def __init__(self, run, **parts):
        super().__init__()
        self.run = run
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.run(self, x)


class Output(OrderedDict):
    """Like the outputs of Hugging Face models."""

    @property
    def logits(self):
        return self["logits"]


class Encoder(nn.Module):
    """Keyword inputs with a padding mask, and an output object."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(9, 8, padding_idx=0)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1)
        self.head = nn.Linear(8, CLASSES)

    def forward(self, input_ids, attention_mask=None, scale=1.0):
        hidden = self.encoder(self.embed(input_ids), src_key_padding_mask=attention_mask == 0)
        return Output(logits=scale * self.head(hidden.mean(1)))


def dense(run, **parts):
    return Net(run, a=nn.Linear(WIDTH, WIDTH), b=nn.Linear(WIDTH, WIDTH), head=head(), **parts), vectors()


def head(width=WIDTH):
    return nn.Linear(width, CLASSES)


def vectors(*shape):
    return torch.randn(PROBES, *shape, WIDTH)


def tokens():
    return torch.randint(1, 9, (PROBES, 5))


def padded_tokens():
    mask = torch.arange(5) < torch.randint(2, 6, (PROBES, 1))
    return {"input_ids": tokens() * mask, "attention_mask": mask.long(), "scale": 2.0}


def mlp():
    norm = nn.BatchNorm1d(8, affine=False)
    norm.running_mean.normal_()
    layers = nn.Linear(WIDTH, 8), nn.ReLU(True), norm, nn.Dropout(), nn.Linear(8, 7, bias=False), nn.SiLU(True), head(7)
    return nn.Sequential(*layers), vectors()


def convolution(**norm):
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4, **norm), nn.ReLU(True), nn.Dropout2d(), nn.Flatten(), head(48)
    return nn.Sequential(*layers), vectors(2, 5)


def attention_block():
    block = nn.TransformerEncoderLayer(WIDTH, 2, 16, batch_first=True)
    return nn.Sequential(OrderedDict(block=block, flatten=nn.Flatten(), head=head(3 * WIDTH))), vectors(3)


def tied():
    model, x = dense(lambda m, x: m.head(m.b(m.a(x).tanh()).tanh()))
    model.b.weight = model.a.weight
    return model, x


def tied_embedding():
    model = Net(lambda m, x: m.head(m.embed(x).mean(1).tanh()), embed=nn.Embedding(9, WIDTH), head=nn.Linear(WIDTH, 9))
    model.head.weight = model.embed.weight
    return model, tokens()


def registered_twice():
    layer = nn.Linear(WIDTH, WIDTH)
    return nn.Sequential(layer, nn.Tanh(), layer, nn.Tanh(), head()), vectors()


def held_in_a_list():
    model, x = dense(lambda m, x: m.head(m.a(x).tanh() @ m.hidden[0]))
    model.hidden = [model.a.weight]
    return model, x


def frozen():
    model, x = dense(lambda m, x: m.head(m.b(m.a(x).tanh()).tanh()))
    model.a.requires_grad_(False)
    model.b.weight.requires_grad_(False)
    model.head.bias.requires_grad_(False)
    return model, x


def masked_by_a_hook():
    model, x = dense(lambda m, x: m.head(m.a(x).tanh()))
    model.a.weight.register_hook(torch.tril)
    return model, x


def sorted_batch(m, x):
    order = x[:, 0].argsort()
    return m.head(m.a(x[order]).tanh()[order.argsort()])


def padded(m, x):
    """Branches on values, as Hugging Face models do on their masks, which torch.func cannot follow."""
    hidden = m.b(m.a(m.a(x).relu_()).flatten(0, 1)).reshape(x.shape)
    return m.head((hidden if (x != 0).all() else hidden * (x != 0)).tanh().mean(1))


def sorted_sequences(m, x):
    """Swaps the ends of a batch, and swaps them back."""
    order = [len(x) - 1, *range(1, len(x) - 1), 0][: len(x)]
    return padded(m, x[order])[order]


def experts(m, x):
    chosen, hidden = x[:, 0] > 0, torch.zeros_like(x)
    hidden[chosen], hidden[~chosen] = m.a(x[chosen]), m.b(x[~chosen])
    return m.head(hidden.tanh())


def checkpointed(reentrant):
    def run(m, x):
        return m.head(checkpoint(lambda h: m.b(h).log_softmax(1), m.a(x).tanh(), use_reentrant=reentrant))

    return dense(run)


def restless(m, x):
    """Changes its own state and draws from every random stream, in any mode."""
    m.count += 1
    m.calls += 1
    m.seen.append(len(x))
    torch.rand(1), torch.rand(1, generator=m.generator), random.random(), np.random.rand()  # noqa: NPY002
    return m.head(F.dropout(m.norm(m.embed(x).mean(1)), 0.3, m.training))


def stateful():
    parts = {"embed": nn.Embedding(9, WIDTH, max_norm=1.0), "norm": nn.BatchNorm1d(WIDTH), "head": head()}
    model = Net(restless, **parts, calls=0, seen=[], generator=torch.Generator())
    model.register_buffer("count", torch.zeros(()))
    return model, tokens()


MODELS = {
    "mlp": mlp,
    "one layer": lambda: (head(), vectors()),
    "convolution": convolution,
    "batch statistics": lambda: convolution(track_running_stats=False),
    "attention": lambda: (Encoder(), padded_tokens()),
    "attention block": attention_block,
    "tied": tied,
    "tied embedding": tied_embedding,
    "registered twice": registered_twice,
    "called twice": lambda: dense(lambda m, x: m.head(m.a(m.a(x).tanh()).tanh())),
    "transposed reuse": lambda: dense(lambda m, x: m.head(F.linear(m.a(x).tanh(), m.a.weight.T))),
    "held in a list": held_in_a_list,
    "frozen": frozen,
    "masked by a hook": masked_by_a_hook,
    "in place on a view": lambda: dense(lambda m, x: m.head(m.a(x.mul_(2)[:, None]).add_(1).relu_()[:, 0])),
    "sequence": lambda: (dense(lambda m, x: m.head(m.a(x).tanh().mean(1)))[0], vectors(4)),
    "time first": lambda: (dense(lambda m, x: m.head(m.a(x.transpose(0, 1)).tanh().mean(0)))[0], vectors(PROBES)),
    "padded sequence": lambda: (dense(padded)[0], vectors(4)),
    "sorted sequences": lambda: (dense(sorted_sequences)[0], vectors(4)),
    "table": lambda: dense(lambda m, x: m.head((x @ m.a(m.rows).T).tanh() @ m.rows), rows=nn.Parameter(vectors())),
    "sorted batch": lambda: dense(sorted_batch),
    "mixed batch": lambda: dense(lambda m, x: m.head(m.a(x + x.mean(0)).tanh())),
    "branch": lambda: dense(lambda m, x: m.head((m.a if x[:, 0].min() > x.new_tensor(1) else m.b)(x).tanh())),
    "experts": lambda: dense(experts),
    "no_grad inside": lambda: dense(lambda m, x: m.head(m.a(x) + torch.no_grad()(m.a)(x).tanh())),
    "checkpoint": lambda: checkpointed(False),
    "reentrant checkpoint": lambda: checkpointed(True),
    "weight norm": lambda: (nn.Sequential(nn.utils.parametrizations.weight_norm(head())), vectors()),
    "recurrent": lambda: (
        Net(lambda m, x: m.head(m.lstm(x)[1][0][0]), lstm=nn.LSTM(WIDTH, 4, batch_first=True), head=head(4)),
        vectors(3),
    ),
    "sparse embedding": lambda: (nn.Sequential(nn.EmbeddingBag(9, WIDTH, sparse=True), head()), tokens()),
    "ragged list": lambda: (
        dense(lambda m, x: m.head(torch.stack([m.a(one).tanh().mean(0) for one in x])))[0],
        [torch.randn(1 + i % 3, WIDTH) for i in range(PROBES)],
    ),
    "stateful": stateful,
}
