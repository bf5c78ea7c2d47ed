"""Li et al., "Dynamic graph enhanced contrastive learning for chest X-ray report generation":
L = L_RG + L_IRC + L_IRM."""

from collections.abc import Iterable
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.models.dcl.config import DCLConfig
from methods.models.dcl.contrastive import Contrast, RetrievalQueue, draw_negatives, update_momentum
from methods.models.dcl.graph import EMPTY, LEVELS, Graph, grow
from methods.models.dcl.text import ReportEncoder, TextShape, bert_decoder, resize, word_table
from methods.neural.layers import Block, Dropout, Stack
from methods.neural.network import Batch, Component, Encoder, Encoding, Network
from methods.training import distributed


def _graph_stack(config: DCLConfig, cross: bool) -> Stack:
    sizes = (config.width, config.graph_heads, config.graph_feedforward, *config.dropouts)
    return Stack(
        config.width,
        config.graph_layers,
        lambda: Block(*sizes, attend_self=not cross, source_width=config.width * cross),
    )


class GraphEncoder(nn.Module):
    """A graph → f_G (B, nodes, width). A node attends only to its neighbours."""

    def __init__(self, config: DCLConfig, entities: int, embedding: int) -> None:
        super().__init__()
        self.names, self.resize = word_table(entities, embedding), resize(embedding, config.width)
        self.levels = word_table(len(LEVELS), config.width)
        self.prepare = nn.Sequential(nn.LayerNorm(config.width), Dropout(config.dropout))
        self.stack = _graph_stack(config, cross=False)

    def forward(self, graph: Graph) -> Tensor:
        nodes = self.resize(self.names(graph.entities.clamp(min=0))) + self.levels(graph.levels)
        return self.stack(self.prepare(nodes), graph.adjacency)


class DCLNetwork(Network):
    """The network of `DCL`. A part that the settings switch off is not built."""

    # The queues hold the other run's training studies, and the momentum copies are made anew.
    not_inherited = ("retrieval", "contrast.images", "contrast.reports", "momentum")
    training_triplets: Tensor
    training_studies: Tensor

    def __init__(
        self,
        config: DCLConfig,
        encoder: Encoder,
        shape: TextShape,
        words: int,
        views: int,
        entities: int,
        retrievable: int,
        fixed: Graph,
    ) -> None:
        super().__init__(config, encoder)
        self.config, width, projected = config, config.width, config.projection_width
        self.dynamic = config.graph == "dynamic"
        self.fusion = nn.Linear(views * encoder.width, width)
        self.decoder = bert_decoder(config, shape, words)
        if config.graph != "none":
            for name, tensor in fixed._asdict().items():
                self.register_buffer(f"fixed_{name}", tensor, persistent=False)
            self.graph_encoder = GraphEncoder(config, entities, shape.embedding)
            self.probed = Component("graph")
            self.graph_attention = _graph_stack(config, cross=True)
        if self.dynamic or config.irc or config.irm:
            self.report_encoder = ReportEncoder(config, shape, words)
        if self.dynamic or config.irc:
            self.image_projection = nn.Linear(width, projected)
            self.report_projection = nn.Linear(shape.width, projected)
        if self.dynamic:
            self.retrieval = RetrievalQueue(retrievable, projected, config.max_triplets)
        if config.irm:
            self.matching = nn.Linear(shape.width, 2)
        if config.irc:
            self.contrast = Contrast(
                config.queue_size, projected, config.temperature, config.soft_targets
            )

    def online(self) -> nn.ModuleDict:
        """The modules that have a momentum copy."""
        names = ["encoder", "fusion", "report_encoder", "image_projection", "report_projection"]
        if self.config.contrast_after_graph and self.config.graph != "none":
            names.append("graph_attention")
        return nn.ModuleDict({name: getattr(self, name) for name in names})

    def copy_for_momentum(self) -> None:
        if self.config.irc:
            self.momentum = deepcopy(self.online()).requires_grad_(False)

    def pretrained_parameters(self) -> Iterable[nn.Parameter]:
        yield from self.encoder.parameters()
        if self.config.text_use == "encoder" and hasattr(self, "report_encoder"):
            yield from (p for n, p in self.report_encoder.named_parameters() if ".cross_" not in n)

    def encode_images(self, images: Tensor) -> Tensor:
        """f_I (B, tokens, width)."""
        return self.fusion(_side_by_side(self.features(images)))

    def graph_for(self, visual: Tensor, own: Tensor | None) -> tuple[Graph, dict[str, Tensor]]:
        """Each study's graph, never grown from the study's `own` report, and its evidence."""
        fixed = Graph(*(self.get_buffer(f"fixed_{name}") for name in Graph._fields))
        if not self.dynamic:
            return Graph(*(part.expand(len(visual), *part.shape[1:]) for part in fixed)), {}
        query = _unit(self.image_projection(visual[:, 0]))
        rows, triplets = self.retrieval.search(query, self.config.retrieved, own)
        graph = grow(fixed, triplets, self.config.max_nodes)
        return graph, {"rows": rows, "triplets": triplets, **graph._asdict()}

    def knowledge(self, graph: Graph) -> tuple[None, Tensor, Tensor]:
        """Graph attention's arguments: no self-attention mask, f_G, and the real nodes."""
        nodes, real = self.probed(self.graph_encoder(graph), (graph.entities != EMPTY)[:, None])
        return None, nodes, real

    def encode(self, images: Tensor) -> Encoding:
        visual = self.encode_images(images)
        if self.config.graph == "none":
            return Encoding(visual)
        graph, evidence = self.graph_for(visual, None)
        return Encoding(self.graph_attention(visual, *self.knowledge(graph)), evidence=evidence)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        config, losses, knowledge = self.config, {}, None
        enhanced = visual = self.encode_images(batch.images)
        if config.graph != "none":
            own = self.training_studies[batch.rows] if self.dynamic else None
            knowledge = self.knowledge(self.graph_for(visual, own)[0])
            enhanced = self.graph_attention(visual, *knowledge)
        if self.dynamic or config.irc:
            report = self._report_vector(batch)
        size = batch.shared_size or len(visual)
        to_reports = to_images = visual.new_zeros(len(visual), size)  # uniform without IRC
        if config.irc:
            summary = (enhanced if config.contrast_after_graph else visual)[:, 0]
            image = _unit(self.image_projection(summary))
            keys = self._momentum_vectors(batch, knowledge)
            losses["irc"], *similarities = self.contrast(image, report, *keys, batch.shared_size)
            if config.irm_negatives == "hard":
                to_reports, to_images = similarities
        if self.dynamic:
            self._remember(report, batch)
        if config.irm and size > 1:  # an epoch's last batch may be a single study
            losses["irm"] = self._matching_loss(batch, enhanced, to_reports, to_images)
        losses["generation"] = self.generation_loss(enhanced, batch)
        weights = {"irc": config.irc_weight, "irm": config.irm_weight, "generation": 1.0}
        weighted = [weights[name] * loss for name, loss in losses.items()]
        return self._with_extra({"loss": torch.stack(weighted).sum(), **losses}, visual, batch)

    def end_epoch(self, batches: Iterable[Batch]) -> None:
        if self.dynamic and self.config.rebuild_queue:
            for batch in batches:
                self._remember(self._report_vector(batch), batch)

    def _report_vector(self, batch: Batch) -> Tensor:
        return _unit(self.report_projection(self.report_encoder(batch.tokens, batch.mask)))

    def _remember(self, reports: Tensor, batch: Batch) -> None:
        if self.config.retrieval == "random":  # random keys keep generation deterministic
            reports = _unit(torch.randn_like(reports))
        reports = distributed.whole(reports.detach(), batch.shared_size)
        rows = distributed.whole(batch.rows, batch.shared_size)
        self.retrieval.push(
            reports, rows, self.training_studies[rows], self.training_triplets[rows]
        )

    @torch.no_grad()
    def _momentum_vectors(
        self, batch: Batch, knowledge: tuple[None, Tensor, Tensor] | None
    ) -> tuple[Tensor, Tensor]:
        copy = self.momentum
        update_momentum(copy, self.online(), self.config.momentum)
        # Image tokens never attend to each other after the encoder, so the summary is enough.
        summary = copy["fusion"](_side_by_side(copy["encoder"](batch.images)[:, :, :1]))
        if "graph_attention" in copy and knowledge is not None:
            summary = copy["graph_attention"](summary, *knowledge)
        report = copy["report_projection"](copy["report_encoder"](batch.tokens, batch.mask))
        return _unit(copy["image_projection"](summary[:, 0])), _unit(report)

    def _matching_loss(
        self, batch: Batch, images: Tensor, to_reports: Tensor, to_images: Tensor
    ) -> Tensor:
        """B true pairs, each report with a wrong image, and each image with a wrong report. The
        wrong ones come from the whole batch, whichever rank has them."""
        size, tokens, mask = batch.shared_size, batch.tokens, batch.mask
        same = distributed.positions(images, size)
        if size is not None:
            padding = (0, self.config.max_length - tokens.shape[1])  # ranks' widths differ
            tokens, mask = (
                distributed.whole(F.pad(each, padding), size) for each in (tokens, mask)
            )
        report_rows = torch.cat([same, same, draw_negatives(to_reports, same)])
        image_rows = torch.cat([same, draw_negatives(to_images, same), same])
        # index_select, since the gradient of plain indexing is summed in no fixed order.
        images = distributed.whole(images, size).index_select(0, image_rows)
        fused = self.report_encoder(tokens[report_rows], mask[report_rows], images)
        matched = torch.arange(len(fused), device=fused.device) < len(same)
        return F.cross_entropy(self.matching(fused).float(), matched.long())


def _side_by_side(features: Tensor) -> Tensor:
    """(B, views, tokens, C) → (B, tokens, views × C): views are joined along channels."""
    return features.transpose(1, 2).flatten(2)


def _unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors.float())
