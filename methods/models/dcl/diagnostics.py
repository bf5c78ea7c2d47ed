"""Whether a trained DCL's retrieval and matching work, on studies that it has not seen."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from torch import Tensor

from methods.interface import Task
from methods.models.dcl.graph import EMPTY
from methods.models.dcl.network import DCLNetwork
from methods.neural.teacher_forcing import Encoded
from methods.training.device import send
from metrics.clinical.labels import present

Mask = NDArray[np.bool_]


def diagnose(
    network: DCLNetwork,
    images: Iterable[Tensor],
    reports: Sequence[str],
    texts: Encoded,
    task: Task,
) -> dict[str, float]:
    """`images` are the validation split's, in batches, and `texts` its encoded `reports`."""
    retrieved, matching, start = [], [], 0
    for batch in images:
        visual, rows = network.encode_images(batch), np.arange(start, start + len(batch))
        start += len(batch)
        if network.config.graph != "none":
            graph, evidence = network.graph_for(visual, None)
            visual = network.graph_attention(visual, *network.knowledge(graph))
        if network.dynamic:
            retrieved.append(evidence["rows"].cpu().numpy())
        if network.config.irm:
            # The wrong report is half the split away, where it is unlikely to be the patient's.
            pairs = rows, (rows + len(reports) // 2) % len(reports)
            matching.append(np.stack([_match(network, visual, texts, each) for each in pairs], 1))
    found: dict[str, float] = {}
    if retrieved:
        stored = network.retrieval.rows[network.retrieval.rows != EMPTY].cpu().numpy()
        truth = present(task.labeler.label(reports))[:, 1:]
        found |= precision(np.concatenate(retrieved), stored, task.labels[:, 1:], truth)
    if matching:
        scores = np.concatenate(matching)
        found["matching_auc"] = roc_auc_score([1, 0] * len(scores), scores.ravel())
    return {name: round(float(value), 3) for name, value in found.items()}


def precision(
    retrieved: NDArray[Any], stored: NDArray[Any], training: Mask, truth: Mask
) -> dict[str, float]:
    """Of the findings in the reports that a study retrieves, the share that it has; and that share
    if it drew its reports blindly from those `stored`. Empty if no finding is retrieved."""
    offered = (training[retrieved] & (retrieved != EMPTY)[..., None]).sum(1)
    if not offered.any():
        return {}
    blind = training[stored].sum(0)
    return {
        "retrieval_precision": (offered * truth).sum() / offered.sum(),
        "retrieval_chance": blind @ truth.mean(0) / blind.sum(),
    }


def _match(network: DCLNetwork, visual: Tensor, texts: Encoded, rows: NDArray[Any]) -> NDArray[Any]:
    """IRM's log-odds that each image goes with the report at its place in `rows`."""
    ids, lengths, device = texts[0][rows], texts[1][rows], str(visual.device)
    tokens = send(ids[:, : lengths.max()].astype(np.int64), device)
    mask = send(np.arange(lengths.max()) < lengths[:, None], device)
    logits = network.matching(network.report_encoder(tokens, mask, visual)).float()
    return torch.diff(logits)[:, 0].cpu().numpy()
