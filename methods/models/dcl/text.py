"""DCL's BERT-shaped text modules, and their start from a pretrained BERT."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from methods.models.dcl.config import DCLConfig
from methods.neural.decoder import TransformerDecoder
from methods.neural.layers import Block, Dropout, Stack
from metrics.base.hub import NO_CODE, bare_model, loading, model_folder, quiet_transformers

# Our names for the parts of a block, and BERT's.
_BERT_PARTS = {
    "self_attention.query": "attention.self.query",
    "self_attention.key": "attention.self.key",
    "self_attention.value": "attention.self.value",
    "self_attention.output": "attention.output.dense",
    "self_norm": "attention.output.LayerNorm",
    "feedforward.0": "intermediate.dense",
    "feedforward.3": "output.dense",
    "feedforward_norm": "output.LayerNorm",
}


@dataclass(frozen=True)
class TextShape:
    """The report encoder's size, and the width of the word embeddings, which may differ."""

    embedding: int
    width: int
    layers: int
    heads: int
    feedforward: int


class TextModel:
    """A pretrained BERT: its tokenizer, its shape and, if they are wanted, its weights."""

    def __init__(self, config: DCLConfig) -> None:
        name = config.text_model
        with loading("text_model", name), quiet_transformers() as library:
            folder = model_folder(name, with_weights=False)
            self.config = library.AutoConfig.from_pretrained(folder, **NO_CODE)
            if self.config.model_type != "bert":
                raise ValueError(f"it is a {self.config.model_type} model, and DCL needs a BERT")
            self.tokenizer = library.AutoTokenizer.from_pretrained(folder, **NO_CODE)
            if self.tokenizer.unk_token in self.tokenizer.tokenize("the heart"):
                raise ValueError("it has no usable tokenizer")
            self.bert: Any = bare_model(name, True) if config.text_pretrained else None

    def name_vectors(self, names: list[str]) -> Tensor:
        """The mean word embedding of each name's pieces."""
        table = self.bert.embeddings.word_embeddings.weight.detach()
        pieces = self.tokenizer(names, add_special_tokens=False)["input_ids"]
        return torch.stack([table[ids or [self.tokenizer.unk_token_id]].mean(0) for ids in pieces])

    def word_vectors(self, pieces: list[int]) -> Tensor:
        """Embeddings for our token ids: the boundary takes [SEP]'s."""
        table = self.bert.embeddings.word_embeddings.weight.detach()
        return table[[self.tokenizer.sep_token_id, *pieces]]

    @torch.no_grad()
    def start(self, encoder: "ReportEncoder") -> None:
        """Copy everything but the word table. Cross-attention stays new: BERT has none."""
        source, target = self.bert.embeddings, encoder.embedding
        positions = source.position_embeddings.weight[: len(target.positions)]
        # There is one segment only, so its embedding is folded into the positions.
        target.positions.copy_(positions + source.token_type_embeddings.weight[0])
        target.norm.load_state_dict(source.LayerNorm.state_dict())
        encoder.first.copy_(source.word_embeddings.weight[self.tokenizer.cls_token_id])
        for block, layer in zip(encoder.stack.blocks, self.bert.encoder.layer, strict=True):
            for ours, theirs in _BERT_PARTS.items():
                block.get_submodule(ours).load_state_dict(layer.get_submodule(theirs).state_dict())


def text_shape(config: DCLConfig, model: TextModel | None) -> TextShape:
    if model is not None and config.text_use == "encoder":
        bert = model.config
        return TextShape(
            bert.hidden_size,
            bert.hidden_size,
            bert.num_hidden_layers,
            bert.num_attention_heads,
            bert.intermediate_size,
        )
    embedding = config.width if model is None else model.config.hidden_size
    return TextShape(
        embedding, config.width, config.report_layers, config.heads, config.feedforward
    )


def word_table(count: int, width: int) -> nn.Embedding:
    table = nn.Embedding(count, width)
    nn.init.normal_(table.weight, std=0.02)
    return table


def resize(inputs: int, outputs: int) -> nn.Module:
    return nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)


class BertEmbedding(nn.Module):
    """Word plus learned position embeddings, LN, dropout."""

    def __init__(self, words: int, embedding: int, width: int, config: DCLConfig) -> None:
        super().__init__()
        self.words, self.resize = word_table(words, embedding), resize(embedding, width)
        self.positions = nn.Parameter(0.02 * torch.randn(config.max_length, width))
        self.norm, self.dropout = nn.LayerNorm(width, eps=1e-12), Dropout(config.dropout)

    def forward(self, tokens: Tensor, start: int = 0, first: Tensor | None = None) -> Tensor:
        """`first` replaces the embedding of the start token."""
        x = self.words(tokens)
        if first is not None:
            x = torch.cat([first.expand(len(x), 1, -1), x[:, 1:]], dim=1)
        x = self.resize(x) + self.positions[start : start + tokens.shape[1]]
        return self.dropout(self.norm(x))


class ReportEncoder(nn.Module):
    """Given an image it is the multimodal encoder: [ENC] for [CLS], and cross-attention on."""

    def __init__(self, config: DCLConfig, shape: TextShape, words: int) -> None:
        super().__init__()
        self.embedding = BertEmbedding(words, shape.embedding, shape.width, config)
        self.first = nn.Parameter(0.02 * torch.randn(2, shape.embedding))
        sizes = (shape.width, shape.heads, shape.feedforward, *config.dropouts)
        source = config.width if config.irm else 0
        self.stack = Stack(
            shape.width, shape.layers, lambda: Block(*sizes, source_width=source, bert=True)
        )

    def forward(self, tokens: Tensor, mask: Tensor, image: Tensor | None = None) -> Tensor:
        """tokens and mask (B, T), image (B, S, width) → the output at position 0 (B, width)."""
        x = self.embedding(tokens, first=self.first[int(image is not None)])
        *blocks, last = self.stack.blocks
        for block in blocks:
            x = block(x, mask[:, None], image)
        return last(x, mask[:, None], image, first_only=True)[:, 0]


def bert_decoder(config: DCLConfig, shape: TextShape, words: int) -> TransformerDecoder:
    width = config.width
    sizes = (width, config.heads, config.feedforward, *config.dropouts)
    head = nn.Sequential(
        nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width, eps=1e-12), nn.Linear(width, words)
    )
    return TransformerDecoder(
        BertEmbedding(words, shape.embedding, width, config),
        Stack(width, config.decoder_layers, lambda: Block(*sizes, source_width=width, bert=True)),
        head,
    )
