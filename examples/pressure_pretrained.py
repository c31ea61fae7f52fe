"""Fine-tune a pretrained text encoder with the monitor attached, and correlate its readouts with the gap.

    pip install torch transformers vaderSentiment
    python examples/pressure_pretrained.py [--model NAME_OR_FOLDER] [--seeds 5] [--out FOLDER]

The task is to tell a word's sentiment, in four grades. Words and ratings are the VADER lexicon of C. J. Hutto and
Eric Gilbert (MIT license), which ships in the package vaderSentiment.
"""

import argparse
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import meanfield as mf

GRADE_EDGES = (-1.75, 0.0, 1.75)  # on the lexicon's scale from −4 to 4
GRADES = len(GRADE_EDGES) + 1
MOST_TOKENS = 4  # with the two markers; short inputs keep a run near a minute on one core
TRAIN, VALIDATION, PROBES = 256, 512, 64
BATCH, RATE, READOUTS_PER_EPOCH = 16, 1e-4, 4
Words = dict[str, torch.Tensor]


def load_words(model_name: str) -> tuple[Words, torch.Tensor]:
    """Return the lexicon's short words as tokens, and their grades."""
    lines = (files("vaderSentiment") / "vader_lexicon.txt").read_text(encoding="utf-8").splitlines()
    ratings = {word.lower(): float(rating) for word, rating, *_ in (line.split("\t") for line in lines)}
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    words = [word for word in ratings if word.isalpha() and len(tokenizer(word)["input_ids"]) <= MOST_TOKENS]
    grades = np.digitize([ratings[word] for word in words], GRADE_EDGES)
    return dict(tokenizer(words, padding=True, return_tensors="pt")), torch.from_numpy(grades)


def select(words: Words, rows: torch.Tensor) -> Words:
    return {name: tokens[rows] for name, tokens in words.items()}


def choose_layers(model: torch.nn.Module) -> list[str]:
    """Return the last dense layer of the first and of the last block, and the head."""
    dense = [name for name, module in model.named_modules() if isinstance(module, torch.nn.Linear)]
    blocks = [name for name in dense if any(part.isdigit() for part in name.split("."))]
    return [[name for name in blocks if ".0." in name][-1], blocks[-1], dense[-1]]


@torch.no_grad()
def accuracy(model: torch.nn.Module, words: Words, grades: torch.Tensor) -> float:
    share = (model.eval()(**words).logits.argmax(dim=1) == grades).float().mean().item()
    model.train()
    return share


def fine_tune(
    model_name: str, words: Words, grades: torch.Tensor, epochs: int, seed: int
) -> tuple[mf.pressure.Monitor, np.ndarray]:
    """Train once; return the monitor, and the train and validation accuracy at each of its records."""
    torch.manual_seed(seed)
    by_grade = [torch.nonzero(grades == grade)[:, 0] for grade in range(GRADES)]
    size = (TRAIN + VALIDATION) // GRADES
    balanced = torch.stack([rows[torch.randperm(len(rows))[:size]] for rows in by_grade], dim=1).flatten()
    train, validation, probes = balanced[:TRAIN], balanced[TRAIN:], balanced[:PROBES]

    model = AutoModelForSequenceClassification.from_pretrained(model_name, num_labels=GRADES).train()
    model.get_input_embeddings().requires_grad_(False)
    optimizer = torch.optim.AdamW([one for one in model.parameters() if one.requires_grad], RATE, fused=True)
    monitor = mf.pressure.Monitor(model, cross_entropy, select(words, probes), grades[probes], choose_layers(model))
    accuracies = []

    def record() -> None:
        monitor.record(len(accuracies) / READOUTS_PER_EPOCH)
        accuracies.append([accuracy(model, select(words, rows), grades[rows]) for rows in (train, validation)])

    record()
    for _ in range(epochs):
        for batches in train[torch.randperm(TRAIN)].reshape(READOUTS_PER_EPOCH, -1, BATCH):
            for batch in batches:
                optimizer.zero_grad()
                cross_entropy(model(**select(words, batch)).logits, grades[batch]).backward()
                optimizer.step()
            record()
    return monitor, np.transpose(accuracies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="a BERT-like encoder")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--out", type=Path, help="a folder for each seed's readouts and accuracies")
    options = parser.parse_args()
    if min(options.seeds, options.epochs) < 1:
        parser.error("--seeds and --epochs must be at least 1")
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)

    words, grades = load_words(options.model)
    histories, gaps = [], []
    for seed in range(options.seeds):
        monitor, (train, validation) = fine_tune(options.model, words, grades, options.epochs, seed)
        histories.append(monitor.history)
        gaps.append(train - validation)
        print(f"seed {seed}: final accuracy {train[-1]:.3f} in training, {validation[-1]:.3f} held out", flush=True)
        if options.out:
            both = {"train_accuracy": ("times", train), "validation_accuracy": ("times", validation)}
            monitor.history.to_xarray().assign(both).to_netcdf(options.out / f"seed{seed}.nc")

    for layer in monitor.layers:
        print(layer)
        for field in ("total", "within", "coherence", "within_coherence"):
            series = [getattr(history[layer], field) for history in histories]
            print(f"  {field:17}", mf.pressure.association(series, gaps, READOUTS_PER_EPOCH))


if __name__ == "__main__":
    main()
