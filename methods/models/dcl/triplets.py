"""Each training report's radiology entities, and the (subject, relation, object) triplets among
them: from a word list and rules, from a file, or from Stanza."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

from methods.interface import Task
from methods.models.dcl.config import DCLConfig
from methods.models.dcl.graph import RELATIONS
from metrics.base.errors import InputError, first_few
from metrics.base.files import parse_json, read_json, read_text
from metrics.base.hub import loading

ANATOMY, OBSERVATION, MODIFIER = "anatomy", "observation", "modifier"
Entities = dict[str, str]
"""A report's entities, as they are written in it, each with its kind."""

_WORDS = {
    ANATOMY: """airspace aorta aortic apex apical base basilar bibasilar bone bony cardiac
        cardiomediastinal carina chest clavicle costophrenic diaphragm fissure heart hemidiaphragm
        hilar hilum humerus interstitial lingula lobe lung mediastinal mediastinum midlung osseous
        parenchyma perihilar pleura pleural pulmonary retrocardiac rib shoulder skeletal spine
        sternum thoracic thorax trachea vascular vascularity vasculature vertebra vertebral""",
    OBSERVATION: """abnormality adenopathy atelectasis atherosclerotic blunting bullae calcification
        calcinosis cardiomegaly catheter cicatrix clear clip congestion consolidation copd crowding
        deformity degenerative density device ectasia edema effusion elevation emphysema enlarged
        enlargement eventration fibrosis flattening fracture granuloma granulomatous hernia
        hyperexpanded hyperinflated hyperinflation hypoinflated hypoinflation infection infiltrate
        intact kyphosis lesion lymphadenopathy mass nodule normal opacification opacity osteopenia
        osteophyte pacemaker pneumonia pneumothorax prominence scar scarring scoliosis spondylosis
        stent sternotomy thickening tortuosity tortuous tube tumor unremarkable wire""",
    MODIFIER: """acute bilateral borderline calcified chronic diffuse displaced focal healed hiatal
        large left lower middle mild mildly minimal moderate moderately multiple nodular old patchy
        right scattered severe small stable streaky subsegmental tiny upper""",
}
_LEXICON = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_PHRASES = ("airspace disease", "foreign object")
_HEALTHY = ("clear", "intact", "normal", "unremarkable")
_STANZA_KINDS = {
    "ANATOMY": ANATOMY,
    "OBSERVATION": OBSERVATION,
    "ANATOMY_MODIFIER": MODIFIER,
    "OBSERVATION_MODIFIER": MODIFIER,
}
_SUGGESTS = ("suggest", "represent", "consistent", "compatible", "reflect", "concerning", "due")
_LONGEST_ENTITY = 5
Triplet = tuple[str, str, str]
"""Subject, relation and object."""


def singular(word: str) -> str:
    """The word list's form of a word ("opacities" → "opacity"), or else the word itself."""
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return next((form for form in forms if form in _LEXICON), word)


def is_finding(word: str) -> bool:
    """Whether it is an observation of the word list, other than one of health."""
    name = singular(word)
    return _LEXICON.get(name) == OBSERVATION and name not in _HEALTHY


def find_entities(source: str, task: Task) -> list[Entities]:
    if source == "builtin":
        return [_from_lexicon(report) for report in task.reports]
    if source == "stanza":
        return _from_stanza(task.raw_reports)
    return for_ids(read_entities(Path(source)), task.ids, source)


def for_ids(table: dict[str, Any], ids: Sequence[str], source: str) -> list[Any]:
    if missing := [name for name in ids if name not in table]:
        raise InputError(f"{source} lacks {len(missing)} training studies: {first_few(missing)}")
    return [table[name] for name in ids]


def strings(values: Any) -> list[str]:
    """A JSON list of strings, in lower case."""
    if not isinstance(values, list):
        raise TypeError(values)
    return [" ".join(value.lower().split()) for value in values]


def read_entities(path: Path) -> dict[str, Entities]:
    """Stanza's output as {id: {TYPE: [text]}}, or DCL's list of records with `id` and `entity`."""
    content = read_json(path)
    try:
        if isinstance(content, list):
            return {
                str(record["id"]): {name: _guess_kind(name) for name in strings(record["entity"])}
                for record in content
            }
        if not any(kind in groups for groups in content.values() for kind in _STANZA_KINDS):
            raise KeyError("ANATOMY")
        return {name: _typed(groups) for name, groups in content.items()}
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not an entity file: expected {{id: {{ANATOMY: […], OBSERVATION: […]}}}} "
            "or a list of records with id and entity"
        ) from error


def stanza_pipeline() -> Any:
    """Stanza's radiology model. Only files that are absent are downloaded."""
    with loading("entities", "stanza (the extra of that name, and its radiology model)"):
        import stanza
        from huggingface_hub import is_offline_mode

        # By default Stanza fetches its list of models at every start, which fails offline.
        downloads = stanza.DownloadMethod
        return stanza.Pipeline(
            "en",
            package="mimic",
            processors={"ner": "radiology"},
            download_method=downloads.NONE if is_offline_mode() else downloads.REUSE_RESOURCES,
            verbose=False,
        )


def _from_stanza(reports: Sequence[str]) -> list[Entities]:
    pipeline, found = stanza_pipeline(), []
    for start in range(0, len(reports), 256):
        for document in pipeline.bulk_process(list(reports[start : start + 256])):
            groups: dict[str, list[str]] = {}
            for entity in document.entities:
                groups.setdefault(entity.type, []).append(entity.text)
            found.append(_typed(groups))
    return found


def _typed(groups: dict[str, Any]) -> Entities:
    """A name listed under two types keeps the first of anatomy, observation and modifier."""
    return {
        name: kind
        for label, kind in reversed(_STANZA_KINDS.items())
        for name in strings(groups.get(label, []))
    }


def _guess_kind(name: str) -> str:
    return _LEXICON.get(singular(name.rpartition(" ")[2]), OBSERVATION)


def _from_lexicon(report: str) -> Entities:
    found = {
        word: _LEXICON[singular(word)] for word in report.split() if singular(word) in _LEXICON
    }
    return found | {phrase: OBSERVATION for phrase in _PHRASES if phrase in report}


def triplets_in(document: dict[str, Any]) -> Iterator[Triplet]:
    """From RadGraph's annotations of one report, or of a mapping from names to reports."""
    is_report = "sentences" in document or "entities" in document
    for report in [document] if is_report else document.values():
        if "sentences" in report:
            yield from _from_spans(report)
        elif "entities" in report:
            yield from _from_entities(report["entities"])
        else:
            # RadGraph 1.0's test split was annotated twice. What both labelers marked counts once.
            first = Counter(_from_entities(report["labeler_1"]["entities"]))
            second = Counter(_from_entities(report["labeler_2"]["entities"]))
            yield from (first | second).elements()


def _from_entities(entities: dict[str, Any]) -> Iterator[Triplet]:
    for entity in entities.values():
        for relation, target in entity["relations"]:
            subject, other = strings([entity["tokens"], entities[target]["tokens"]])
            yield subject, relation, other


def _from_spans(report: dict[str, Any]) -> Iterator[Triplet]:
    """RadGraph-XL, in DyGIE++'s form: a span is its first and last token in the whole report."""
    tokens = [token for sentence in report["sentences"] for token in strings(sentence)]

    def text(first: int, last: int) -> str:
        if not 0 <= first <= last < len(tokens):
            raise IndexError(last)
        return " ".join(tokens[first : last + 1])

    for sentence in report["relations"]:
        for first, last, target_first, target_last, relation in sentence:
            yield text(first, last), relation, text(target_first, target_last)


class _Span(NamedTuple):
    position: int
    name: str
    kind: str


def check_sources(config: DCLConfig) -> None:
    if config.entities == "stanza":
        stanza_pipeline()
    elif config.entities != "builtin":
        read_entities(Path(config.entities))
    if config.triplets != "builtin":
        read_triplets(Path(config.triplets))


def from_rules(report: str, entities: Entities) -> list[Triplet]:
    """Within each sentence of a cleaned report: an observation is located at the nearest anatomy
    and suggests the next observation after a word like "represents"; a modifier modifies the next
    entity. As in the authors' data, negation is ignored."""
    found: list[Triplet] = []
    for sentence in report.split(" ."):
        words = sentence.split()
        spans = list(_spans(words, entities))
        places = [span for span in spans if span.kind == ANATOMY]
        observations = [span for span in spans if span.kind == OBSERVATION]
        for span in observations if places else ():
            place = min(places, key=lambda place: abs(place.position - span.position))
            found.append((span.name, "located_at", place.name))
        for one, other in pairwise(observations):
            if any(word.startswith(_SUGGESTS) for word in words[one.position : other.position]):
                found.append((one.name, "suggestive_of", other.name))
        for span in spans:
            heads = (s for s in spans if s.kind != MODIFIER and s.position > span.position)
            if span.kind == MODIFIER and (head := next(heads, None)):
                found.append((span.name, "modify", head.name))
    return [triplet for triplet in dict.fromkeys(found) if triplet[0] != triplet[2]]


def _spans(words: list[str], entities: Entities) -> Iterator[_Span]:
    """The longest entity at each place, in the singular so that "lungs" meets the node "lung"."""
    start = 0
    while start < len(words):
        for stop in range(min(start + _LONGEST_ENTITY, len(words)), start, -1):
            if (text := " ".join(words[start:stop])) in entities:
                yield _Span(start, singular(text), entities[text])
                break
        start = stop


def look_up(corpus: Counter[Triplet], entities: Entities) -> list[Triplet]:
    """The corpus's triplets whose two ends are both in a report, the most frequent first."""
    found = [t for t in product(entities, RELATIONS, entities) if t in corpus and t[0] != t[2]]
    return sorted(found, key=lambda triplet: (-corpus[triplet], triplet))


def read_triplets(path: Path) -> dict[str, list[Triplet]] | Counter[Triplet]:
    """DCL's file gives triplets by study id; RadGraph gives corpus-wide counts."""
    documents = _read_documents(path)
    try:
        if isinstance(documents[0], list):
            return {
                str(record["id"]): [_parse(t, path) for t in strings(record["triplet"])]
                for record in documents[0]
            }
        return Counter(triplet for each in documents for triplet in triplets_in(each))
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is neither RadGraph's JSON, RadGraph-XL's JSON Lines, "
            "nor a list of records with id and triplet"
        ) from error


def _read_documents(path: Path) -> list[Any]:
    """A file's one JSON value, or one for each line if its first line is a whole object."""
    text = read_text(path)
    first = text.lstrip().partition("\n")[0].rstrip()
    if not (first.startswith("{") and first.endswith("}")):
        return [parse_json(text, path)]
    lines = enumerate(text.split("\n"), 1)
    return [parse_json(line, path, number) for number, line in lines if line.strip()]


def _parse(text: str, path: Path) -> Triplet:
    for relation in RELATIONS:
        subject, found, target = text.partition(f"#{relation}#")
        if found and subject.strip() and target.strip():
            return subject.strip(), relation, target.strip()
    raise InputError(
        f"{path}: {text[:80]!r} is not subject#relation#object with one of {', '.join(RELATIONS)}"
    )
