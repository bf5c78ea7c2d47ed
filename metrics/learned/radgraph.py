"""RadGraph-F1 (Jain et al. 2021; Delbrouck et al. 2022; Yu et al. 2023) in its four forms."""

import io
import json
import shutil
import tarfile
import tempfile
import warnings
from collections.abc import Iterator, Set
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unittest.mock import patch

import numpy as np
from filelock import FileLock

from metrics.base import hub
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError
from metrics.base.files import matching_files, parse_json, read_json, read_text
from metrics.base.settings import Config, setting
from metrics.base.storage import content_digest, digest
from metrics.base.store import cached
from metrics.core.metric import Floats, Output, Pairs, Statistic, Unavailable, means_of
from metrics.learned.base import ModelMetric, obtaining

_REMEDY = "name its archive or folder with the option radgraph=PATH"
_PARTS = ("config.json", "vocabulary", "weights.th")

Entity = tuple[str, str]
"""Its words and its label."""


class Node(NamedTuple):
    entity: Entity
    relations: list[tuple[str, Entity]]
    """Each one's kind and target."""


Graph = list[Node]


def graph_of(annotation: Any) -> Graph:
    """From the makers' form: `{"entities": {id: {"tokens", "label", "relations"}}}`."""
    entries = annotation["entities"]
    entities = {key: (str(entry["tokens"]), str(entry["label"])) for key, entry in entries.items()}
    return [
        Node(entities[key], [(str(kind), entities[str(to)]) for kind, to in entry["relations"]])
        for key, entry in entries.items()
    ]


def f1_scores(said: Graph, true: Graph, lowercase: bool = False) -> list[float]:
    """Simple, partial, complete, and Yu et al.'s mean of the entities' F1 and the relations'."""
    sides = zip(_items(said, lowercase), _items(true, lowercase), strict=True)
    simple, partial, complete, entities, relations = (_f1(a, b) for a, b in sides)
    return [simple, partial, complete, (entities + relations) / 2]


def _items(graph: Graph, lowercase: bool) -> list[set[Any]]:
    simple, partial, entities, relations = set(), set(), set(), set()
    complete: set[tuple[str, ...]] = set()
    for (words, label), links in graph:
        cased = words.lower() if lowercase else words
        simple.add((cased, label))
        partial.add((cased, label, bool(links)))
        # The makers' package lower-cases the ends of a relation here, and nowhere else.
        complete |= {(words.lower(), label, kind, to[0].lower()) for kind, to in links}
        if not links:
            complete.add((cased, label))
        entities.add((words, label))
        relations |= {(words, label, kind, to) for kind, to in links}
    return [simple, partial, complete, entities, relations]


def _f1(said: Set[Any], true: Set[Any]) -> float:
    return 2 * len(said & true) / (len(said) + len(true)) if said and true else 0.0


class SavedGraphs:
    """Annotations made earlier. They are found by their text, which the annotator spaces anew."""

    network = None

    def __init__(self, paths: list[Path], model: str) -> None:
        self._known: dict[str, Graph] = {"": []}
        for path in paths:
            for number, annotation in enumerate(_annotations(path), 1):
                try:
                    text, graph = _unspaced(annotation["text"]), graph_of(annotation)
                except (AttributeError, KeyError, TypeError, ValueError) as error:
                    raise InputError(
                        f"{path}: annotation {number} is not in RadGraph's form, with a text and "
                        f"entities that have tokens, a label and relations ({error!r})"
                    ) from error
                if self._known.setdefault(text, graph) != graph:
                    raise InputError(f"{path}: annotation {number} differs from one of that text")
                if any(_unspaced(node.entity[0]) not in text for node in graph):
                    raise InputError(f"{path}: annotation {number} has an entity not in its text")
                if any(("::" in node.entity[1]) != (model != "radgraph") for node in graph):
                    raise InputError(
                        f"{path}: the labels of annotation {number} are not those of the model "
                        f"{model}; the radgraph metric takes model=radgraph or model=radgraph-xl"
                    )
        self.name = digest(self._known)
        # Not by content, or two systems with a file each could never share a column.
        self.signature = f"saved annotations of {model}"

    def graphs(self, texts: list[str], pairs: Pairs) -> list[Graph]:
        if absent := {text for text in texts if _unspaced(text) not in self._known}:
            raise Unavailable(
                f"the saved RadGraph annotations lack {len(absent):,} of the texts; annotate the "
                "references and the predictions, and for a run, the reports that `export` writes"
            )
        return [self._known[_unspaced(text)] for text in texts]


def _annotations(path: Path) -> list[Any]:
    if ".jsonl" in path.suffixes:
        lines = enumerate(read_text(path).split("\n"), 1)
        return [parse_json(line, path, number) for number, line in lines if line.strip()]
    content = read_json(path)
    if isinstance(content, dict):
        return list(content.values())
    return content if isinstance(content, list) else [content]


def _unspaced(text: str) -> str:
    return "".join(text.split())


class Annotator:
    """The makers' annotator (the `radgraph` extra), kept working under transformers 5.

    `model` is radgraph or radgraph-xl. `source` is its archive or folder; empty for the hub.
    """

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

        network, found = self.network, []
        network.device = torch.device(hub.device())
        network.to(network.device)
        for text in texts:
            # The package would annotate the word "None" in place of an empty report.
            annotation: dict[str, Any] = {"entities": {}}
            if text:
                with (
                    torch.no_grad(),
                    torch.autocast(network.device.type, enabled=False),
                    redirect_stdout(io.StringIO()),
                ):
                    answer = network([text])
                if "0" not in answer:
                    raise Unavailable("the RadGraph annotator gave no answer for a report")
                annotation = {"entities": answer["0"]["entities"]}
            found.append(json.dumps(annotation).encode())
        return found

    @cached_property
    def network(self) -> Any:
        import torch

        with (
            obtaining(self.name, _REMEDY),
            warnings.catch_warnings(action="ignore"),  # importing it changes the filters
            redirect_stdout(io.StringIO()),
            torch.random.fork_rng([]),
            tempfile.TemporaryDirectory() as scratch,
        ):
            import radgraph
            from radgraph.allennlp.common import cached_transformers

            parent = self.folder.parent
            if self.folder.name != self.model:  # it looks for a folder of the model's name
                parent = Path(scratch)
                (parent / self.model).symlink_to(self.folder.resolve(), target_is_directory=True)
            with patch.multiple(cached_transformers, **base_loaders(self.base)):
                # On the CPU first: only there does it insist on a file of plain tensors.
                return radgraph.RadGraph(
                    model_type=self.model, cuda=-1, model_cache_dir=str(parent)
                )


def base_loaders(folder: Path) -> dict[str, Any]:
    """In place of the package's loaders, which ask the network and offer to run the hub's code."""
    with hub.quiet_transformers() as library:
        tokenizer = library.AutoTokenizer.from_pretrained(folder, **hub.NO_CODE)
        config = library.AutoConfig.from_pretrained(folder, **hub.NO_CODE)
        model = library.AutoModel.from_config(config, **hub.NO_CODE)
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
                _unpack(archive, Path(scratch, "whole").resolve())
                Path(scratch, "whole").rename(folder)
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    """Only plain files, and only inside `folder`. tarfile's own filter needs Python 3.11.4."""
    with tarfile.open(archive) as content:
        for member in filter(tarfile.TarInfo.isfile, content):
            if not (path := (folder / member.name).resolve()).is_relative_to(folder):
                raise ValueError(f"the archive would write {member.name} outside its folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(content.extractfile(member) or io.BytesIO(), file)


@dataclass(frozen=True)
class RadGraphConfig(Config):
    model: Literal["radgraph", "radgraph-xl"] = setting("radgraph", "Which annotator.")
    radgraph: str = setting("", "Its archive or folder, if it is not to come from the hub.")
    annotations: str = setting("", "Saved annotations of both sides, in place of the annotator.")
    lowercase: bool = setting(False, "Ignore case in the simple, partial and complete scores.")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        return {"model": self.model, "lowercase": self.lowercase}


class RadGraph(ModelMetric[Annotator | SavedGraphs]):
    Config, argument = RadGraphConfig, "model"

    def __init__(self, config: RadGraphConfig) -> None:
        super().__init__(config)
        if config.annotations and config.radgraph:
            raise InputError("RadGraph takes its weights or saved annotations, not both")
        self._saved = None
        if config.annotations:
            self._saved = SavedGraphs(matching_files(Path(config.annotations)), config.model)
            self.source = self._saved.name
        # Scores of the two annotators are not comparable, so they never share a name.
        name, title = "radgraph", "RadGraph"
        if config.model == "radgraph-xl":
            name, title = "radgraph_xl", "RadGraph-XL"
        self.outputs = (
            Output(f"{name}_simple", f"{title} simple", headline=False),
            Output(f"{name}_partial", f"{title} partial"),
            Output(f"{name}_complete", f"{title} complete", headline=False),
            Output(f"{name}_yu", f"{title} (Yu et al.)"),
        )

    def find_model(self) -> Annotator | SavedGraphs:
        return self._saved or Annotator(self.config.model, self.config.radgraph)

    def statistic(self, pairs: Pairs) -> Statistic:
        return means_of([output.name for output in self.outputs], self.rows(pairs))

    def rows(self, pairs: Pairs) -> Floats:
        """Each pair's four scores."""
        texts = [text for pair in zip(pairs.prose, pairs.references, strict=True) for text in pair]
        graphs = iter(self.model.graphs(texts, pairs))
        sides = zip(graphs, graphs, strict=True)
        return np.array([f1_scores(said, true, self.config.lowercase) for said, true in sides])
