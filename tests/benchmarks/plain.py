"""The plain baseline: the same networks in eager fp32, with images decoded at every use and the
whole prefix run again at every step of the search."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from bench.datasets.images import read_image
from methods.neural.search import beam_search
from methods.training.step import make_optimizer
from methods.vision.transforms import augment, resize

BATCH = 16  # the authors' evaluation batch


@dataclass
class Prefixes:
    memory: torch.Tensor
    tokens: torch.Tensor

    def select(self, rows, studies):
        self.memory, self.tokens = self.memory[rows], self.tokens[rows]


class Uncached:
    """A decoder for `beam_search` that keeps nothing between steps but the tokens."""

    def __init__(self, decoder):
        self.decoder = decoder

    def start(self, memory, beams, length):
        rows = memory.repeat_interleave(beams, 0)
        return Prefixes(rows, rows.new_zeros((len(rows), 0), dtype=torch.int64))

    def step(self, tokens, state):
        state.tokens = torch.cat([state.tokens, tokens[:, None]], 1)
        # Only the last position goes through the vocabulary, as in the authors' programs.
        with self.decoder.head.register_forward_pre_hook(lambda _, inputs: inputs[0][:, -1]):
            return self.decoder(state.tokens, state.memory)


def search(decoder, memory, config):
    limits = (config.max_length, config.min_length, config.length_penalty)
    return beam_search(decoder, memory, config.beam_size, *limits)


def decoded(files, rows, device):
    pixels = np.array([[read_image(path) for path in files[row]] for row in rows])
    return torch.from_numpy(pixels).to(device)


@torch.no_grad()
def generate(method, files):
    network, config, reports = method.network.eval(), method.config, []
    for start in range(0, len(files), BATCH):
        rows = range(start, min(start + BATCH, len(files)))
        images = resize(decoded(files, rows, method.runtime.device), config.image_size)
        found = search(Uncached(network.decoder), network.encode(images).memory, config)
        reports += map(method.vocabulary.decode, found)
    return reports


def trainer(method, data, files):
    """A function that trains on one batch's rows and returns the loss."""
    network, config = method.network.train(), method.config
    optimizer = make_optimizer(network, config, list(network.pretrained_parameters()))
    for group in optimizer.param_groups:
        group["lr"] = group["peak"]

    def step(rows):
        pixels = decoded(files, rows, method.runtime.device)
        if config.crop or config.flip:
            images = augment(pixels, config.image_size, config.crop, config.flip)
        else:
            images = resize(pixels, config.image_size)
        loss = network(replace(data.batch(rows, training=False), images=images))["loss"]
        loss.backward()
        torch.nn.utils.clip_grad_value_(network.parameters(), config.clip)
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step
