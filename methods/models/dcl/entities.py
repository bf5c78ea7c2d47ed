"""The radiology entities of each training report: from a word list, a file, or Stanza."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from methods.interface import Task
from metrics.base.errors import InputError, first_few
from metrics.base.files import read_json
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
