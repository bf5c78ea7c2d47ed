"""Train in your own loop, and record the result: python own_loop.py [DATA]"""

import sys
from collections import Counter

import torch
from torch.nn.functional import adaptive_avg_pool2d, cross_entropy
from torch.utils.data import DataLoader

import bench


def shrink(images):
    return adaptive_avg_pool2d(images[0], 16).flatten() - 0.5  # the first view, as 256 numbers


def main(data=None, workers=2):
    torch.manual_seed(0)
    dataset = bench.load_dataset(data=data)
    train, val, test = (dataset.torch_dataset(name, shrink) for name in ("train", "val", "test"))
    reports = [text for text, _ in Counter(train.tokens).most_common(20)]
    model = torch.nn.Linear(256, len(reports))  # it chooses among the most frequent reports
    optimiser, scorer = torch.optim.Adam(model.parameters()), dataset.scorer("val", metrics="cider")

    def generate(studies):  # with no shuffling, since reports are scored in the split's order
        return [reports[n] for b in DataLoader(studies, 64) for n in model(b["images"]).argmax(1)]

    for epoch in range(3):
        for batch in DataLoader(train, 64, shuffle=True, num_workers=workers):
            wanted = [reports.index(t) if t in reports else -100 for t in batch["tokens"]]
            optimiser.zero_grad()
            cross_entropy(model(batch["images"]), torch.tensor(wanted), reduction="sum").backward()
            optimiser.step()
        print(f"epoch {epoch}: CIDEr {scorer.score(generate(val), resamples=0)['cider'].value:.3f}")
    bench.score(generate(test), dataset=dataset, name="mine", seed=0, inputs="pixels")


if __name__ == "__main__":
    main(*sys.argv[1:])
