"""The makers' RadGraph annotator (the `radgraph` extra), kept working under transformers 5."""

import io
import json
import tarfile
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

from filelock import FileLock

from metrics.base import hub
from metrics.base.cache import cache_folder
from metrics.base.pretrained import NO_CODE, device, quiet_transformers
from metrics.base.storage import content_digest, digest
from metrics.base.store import cached
from metrics.core.metric import Unavailable
from metrics.core.pairs import Pairs
from metrics.learned.base import obtaining
from metrics.learned.graphs import Graph, graph_of

_REMEDY = "name its archive or folder with the option radgraph=PATH"
_PARTS = ("config.json", "vocabulary", "weights.th")


class Annotator:
    """`model` is radgraph or radgraph-xl. `source` is its archive or folder; empty for the hub."""

    def __init__(self, model: str, source: str) -> None:
        if find_spec("radgraph") is None:
            raise Unavailable('RadGraph needs its extra: pip install ".[radgraph]"')
        self.model = model
        self.name = f"RadGraph from {source or f'{hub.SCORERS}/{model}.tar.gz'}"
        with obtaining(self.name, _REMEDY):
            path = Path(source).expanduser()
            if not source:
                path = hub.hub_file(hub.SCORERS, f"{model}.tar.gz")
            self.folder = path if path.is_dir() else _unpacked(path, model)
            made = hub.files_digest([self.folder / part for part in _PARTS])
            if not (self.folder / "vocabulary" / f"{model}__ner_labels.txt").is_file():
                raise ValueError(f"these are not the weights of the model {model}")
            config = json.loads((self.folder / "config.json").read_bytes())
            base = config["dataset_reader"]["token_indexers"]["bert"]["model_name"]
            self.base = hub.model_folder(base, with_weights=False)
            self.signature = digest(model, made, hub.tokenizer_digest(self.base))

    def graphs(self, texts: list[str], pairs: Pairs) -> Iterator[Graph]:
        spaced = [" ".join(text.split()) for text in texts]
        results = cached("RadGraph", self.signature, spaced, self._annotate, 64, pairs.recurs)
        return (graph_of(json.loads(result)) for result in results)

    def _annotate(self, texts: list[str]) -> list[bytes]:
        import torch

        network, found = self._network, []
        for text in texts:
            # The package would annotate the word "None" in place of an empty report.
            annotation: dict[str, Any] = {"entities": {}}
            if text:
                with (
                    torch.no_grad(),
                    torch.autocast(device(), enabled=False),
                    redirect_stdout(io.StringIO()),
                ):
                    answer = network([text])
                if "0" not in answer:
                    raise Unavailable("the RadGraph annotator gave no answer for a report")
                annotation = {"entities": answer["0"]["entities"]}
            found.append(json.dumps(annotation).encode())
        return found

    @cached_property
    def _network(self) -> Any:
        import torch

        with (
            obtaining(self.name, _REMEDY),
            warnings.catch_warnings(action="ignore"),  # importing it changes the filters
            redirect_stdout(io.StringIO()),
            torch.random.fork_rng([]),
            tempfile.TemporaryDirectory() as scratch,
        ):
            from radgraph import RadGraph
            from radgraph.allennlp.common import cached_transformers

            parent = self.folder.parent
            if self.folder.name != self.model:  # it looks for a folder of the model's name
                parent = Path(scratch)
                (parent / self.model).symlink_to(self.folder.resolve(), target_is_directory=True)
            with patch.multiple(cached_transformers, **base_loaders(self.base)):
                # On the CPU first: only there does it insist on a file of plain tensors.
                network = RadGraph(model_type=self.model, cuda=-1, model_cache_dir=str(parent))
            network.device = torch.device(device())
            return network.to(network.device)


def base_loaders(folder: Path) -> dict[str, Any]:
    """In place of the package's loaders, which ask the network and offer to run the hub's code."""
    with quiet_transformers() as library:
        tokenizer = library.AutoTokenizer.from_pretrained(folder, **NO_CODE)
        config = library.AutoConfig.from_pretrained(folder, **NO_CODE)
        model = library.AutoModel.from_config(config, **NO_CODE)
    # Two methods that transformers 5 removed.
    tokenizer.encode_plus = tokenizer.__call__
    start, end = tokenizer.cls_token_id, tokenizer.sep_token_id
    tokenizer.build_inputs_with_special_tokens = lambda ids: [start, *ids, end]
    return {"get": lambda *_, **__: model, "get_tokenizer": lambda *_, **__: tokenizer}


def _unpacked(archive: Path, model: str) -> Path:
    folder = cache_folder() / "radgraph" / content_digest(archive)[:24] / model
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                with tarfile.open(archive) as content:
                    content.extractall(Path(scratch, "whole"), filter="data")
                Path(scratch, "whole").rename(folder)
    return folder
