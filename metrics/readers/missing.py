"""Text that stands where a report should be, and is none. Nothing here reads a file."""

import re
from collections.abc import Sequence
from functools import lru_cache

# What Python, pandas, R, SQL, spreadsheets and scripts write for a value that is not there.
_PLACEHOLDER = re.compile(
    r"none( none)?|-?\d+(\.\d+)?|\W*(nan(\W+nan)*|null|nil|nat|n[/.]?a|inf|true|false|unanswerable"
    r"|undefined|missing|empty|blank|skipped|todo|tbd"
    r"|(no|empty|missing) (output|response|answer|prediction|report|content|result)"
    r"( (generated|available|returned|received))?)?\W*|\[none\]|#(value!|ref!|name\?)"
)
_SERVICE = (
    r"(api|request|response|server|service|connection|inference|generation|prediction|model|"
    r"query|call|job|worker|gateway|http|read|operation)"
)
_ERROR = re.compile(
    r"^\W*(error|err|exception|traceback|fatal|timeout|timed out)\b|\bnetwork error"
    r"|^\W*(failed|failure|blocked)( to (generate|run|call)| after| with|:|\W*$)"
    r"|\b[a-z]{2,}(error|exception)\b|\b[a-z]+_(error|exceeded|exhausted|filter|violation)\b"
    rf"|\b{_SERVICE}( (has|was|is|currently|temporarily))* (error|failed|failure|timed out|timeout"
    r"|refused|reset|aborted|blocked|filtered|expired|cancell?ed|unavailable|overloaded)\b"
    r"|\b(failed|unable|could not)( to)? (obtain|get|fetch|load|open|connect|parse|process) "
    r"(to |the |an? )*(answer|response|output|api|server|host|file|image file|request)"
    r"|\berror (occurred|code|while|during)|\b(status( code)?|http)\W+[45]\d\d\b"
    r"|^\W*[45]\d\d\W+(bad|unauthorized|forbidden|not found|client|internal|resource|deadline)"
    r"|rate.?limit|too many requests|bad gateway|out of memory|\bapi.key\b|max(imum)? retries"
    r"|\bquota\b|context (length|window)|content (management |moderation )?(policy|filter)"
    r"""|["']error["']: ?[{"']"""
    r"|no such file|file not found|something went wrong|^\W*(cuda )?oom\W*$|^<!doctype html"
    r"|object has no attribute|out of range|\btensors?\b|cannot (identify image|be multiplied)"
    r"|file is truncated|segmentation fault|(credit|insufficient) balance|max_\w*tokens"
    r"|(input|prompt) is too long|^<response \[|\bat 0x[0-9a-f]+>|^\[object |^(killed|recitation)$"
)
_REFUSAL = re.compile(
    r"\b(i|we)([' ]?m| am| are| really| simply| just)* (sorry|apologi[sz]e|(unable|not able|can'?t"
    r"|can ?not)(?!( to)? (exclude|rule|(see|find|identify|detect) any|(assess|evaluate|see) the "
    r"(?!image|x-ray|attach)))"
    r"|won't|will not|must decline|not (an? )?(doctor|radiologist|medical"
    r"|qualified|allowed|permitted|capable|equipped|designed)|(do not|don't) (see an|have the"
    r"|have access))|^\W*(sorry|apologies|my apologies)\b|\bas an? (ai|(large )?language model"
    r"|text-based)|\bplease (provide|upload|attach|share|consult)\b"
    r"|\bno (image|x-ray) (was |is |has been )?(provided|attached|uploaded)"
    r"|^\W*(unable to|cannot|can't) (generate|provide|assist|help|comply|answer)"
    r"|\bthis (image )?(is not|isn't|does not appear to be) an? (chest )?(x-ray|radiograph)"
    r"|beyond my (cap)?abilit|抱歉|对不起|我无法|申し訳|죄송|je ne peux pas|tut mir leid|no puedo"
)
# These are signs only in a text that does not speak of a chest at all.
_TROUBLE = re.compile(
    r"error|invalid|not found|exceeded|blocked|safety|violat|policy|denied|unsupported"
    r"|(could not|unable to|failed to) (load|read|generate|produce|decode)"
)
_EXCUSE = re.compile(
    r"^i\b|\b(me|ai)\b|inappropriate|professional|\bno (image|x-ray)|lo siento|désolé"
)
_ANATOMY = (
    r"\b(lung|heart|cardi|pulmon|pleura|mediastin|lob[ae]|bon[ey]|ribs?\b|spine|hil[aeu]|aort)"
)
_CHEST = re.compile(
    rf"{_ANATOMY}"
    r"|\b(apic|apex|left|right|base(?!64)|diaphragm|abnormal|change|stable|finding|seen)"
)
# What follows this is a lesson or a form, and says nothing of the image.
_LESSON = re.compile(
    r"\bhow (to|an?|you|radiologists)\b|\btemplate\b|\b(an?|generic) (example|sample)\b"
    r"|\bhypothetical|\b(general|systematic) (approach|guid|steps|outline|framework)"
)
_CLAUSE = re.compile(r"[.!?;\n]|\b(?:but|however|although)\b")
_ADVICE = re.compile(
    r"\b(you|whether|if|such as|(?<!looks )(?<!look )like"
    r"|typically|usually|would|should|diagnose|rule out|seek"
    r"|look(s|ing)? (for|at)|(check|assess|evaluate|examine|inspect)(s|ing)?"
    r"|a (normal|healthy|typical) (chest )?x-ray (shows|has))\b|\[\w"
)
_OBSERVATION = re.compile(
    r"\b((?<!a )(?<!not )clear\b|normal|unremarkable|intact|enlarge|acute|cardiomegaly|effusion"
    r"|pneumothora|opaci|consolidat|o?edema|atelecta|pneumonia|infiltrat|fracture|nodul|mass\b"
    r"|emphysema|granuloma|hyperinfla|hyperexpan|congestion|catheter|tube\b|pacemaker|degenerative"
    r"|scarring|hernia|lung volume|tortuous|calcifi|scoliosis|thickening|blunt|widen|elevat)"
    rf"|{_ANATOMY}\w* (\w+ )?(is|are|looks?|appears?|seems?) "
)


@lru_cache(maxsize=1 << 16)
def why_missing(text: str) -> str | None:
    """Why `text` is no report: "empty", "placeholder", "error" or "refusal"; None if it is one.

    Text that observes anything about the chest is a report, whatever disclaimer comes with it.

    >>> why_missing("I'm sorry, I can't interpret medical images.")
    'refusal'
    >>> why_missing("I am not a doctor, but the lungs are clear.") is None
    True
    """
    text = text.strip().lower().replace("\u2019", "'")
    if not text:
        return "empty"
    if len(text) < 40 and _PLACEHOLDER.fullmatch(text):
        return "placeholder"
    if observes(text):
        return None
    is_off_topic = not speaks_of_a_chest(text)
    if _REFUSAL.search(text) and not _ERROR.search(text):
        return "refusal"
    if _ERROR.search(text) or (is_off_topic and _TROUBLE.search(text)):
        return "error"
    return "refusal" if is_off_topic and _EXCUSE.search(text) else None


def find_missing(texts: Sequence[str]) -> dict[int, str]:
    """The rows that hold no report, each with `why_missing`."""
    return {row: kind for row, text in enumerate(texts) if (kind := why_missing(text))}


def speaks_of_a_chest(text: str) -> bool:
    """Whether it has any of the words for a chest or for what is seen in one."""
    return bool(_CHEST.search(text.lower()) or _OBSERVATION.search(text.lower()))


def observes(text: str) -> bool:
    """Whether lower-case `text` says anything of a chest, outside advice and examples."""
    while text:  # a report's first clause nearly always settles it
        clause, text = [*_CLAUSE.split(text, maxsplit=1), ""][:2]
        if _LESSON.search(clause):
            break
        if _OBSERVATION.search(clause) and not _ADVICE.search(clause):
            return True
    return False
