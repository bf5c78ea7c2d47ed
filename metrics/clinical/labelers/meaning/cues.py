"""The words that deny, doubt, describe and join findings, in the notation of `findings`."""

from metrics.clinical.labelers.meaning.tokens import Kind

_EARLIER = "prior|previous|earlier|preceding|comparison|last|old|outside|lateral|frontal"

CUES: dict[Kind, str] = {
    Kind.ONE: "one",
    Kind.TIP: "tip, distal end|portion|aspect, side hole, termination",
    Kind.FAULT: "complication|malposition|kink|kinking|migration|loosening|failure|discontinuity",
    Kind.NO: """
        no, neither, nothing, never, none of the?, negative|neg for, clear|free|devoid of|from,
        absence|lack of, rather than, instead of, as opposed to, against, rules|ruling out,
        excludes, zero, unremarkable for, doubt, low|little suspicion|probability|likelihood,
        mimic|mimicking|simulate|simulating, mistaken for""",
    Kind.WITHOUT: "without, wo, sans",
    Kind.NOT: """
        not yet?, no longer, cannot|cant|couldnt, can|could not, isnt|arent|wasnt|werent,
        hasnt|havent, dont|doesnt|didnt, do|does|did not, fail|failed to, unable to, yet to,
        nowhere""",
    Kind.RESOLUTION: "resolution|clearing|clearance|disappearance|evacuation|resection|excision of",
    Kind.REMOVAL: "removal|discontinuation|explantation|withdrawal of",
    Kind.MAYBE: """
        may|might|could|can, maybe|perhaps, possible|possibly|poss, probable|probably|prob, likely,
        presumed|presumably|presumptive, questionable|questionably|questioned|question|query,
        suspected|suspect, equivocal, potential|potentially, conceivably, possibility,
        consider|considered|consideration, favor|favored|favour|favoured|favoring|favouring,
        differential|ddx, uncertain|unclear|indeterminate|inconclusive whether|if|for, suggested,
        uncertain|unclear|indeterminate|inconclusive, suggestion of, a concern,
        can|could|may also? be seen in|with, correlate|correlation clinically? for,
        correlate with symptom|sign, not sure|certain,
        cannot|can_not be distinguished|differentiated from""",
    Kind.HINT: """
        concerning|concern|worrisome|worrying|suspicious|suspicion for|of, suggestive of,
        suggest|suggesting, raise|raising the? concern|suspicion|possibility|question""",
    Kind.ASK: """
        history|hx, ho, indication, reason for, clinical information|question|detail|data,
        to evaluate|assess, evaluate|eval|evaluation|evaluating|assess|assessment|assessing for,
        for evaluation of, look|looking|check for,
        screen|screening|monitor|monitoring|watch|workup|surveillance|observe for, ro,
        please evaluate|assess|exclude|rule_out, to exclude|rule_out|detect|prevent,
        if|whether there? is|are?, is|are there, in case of, risk of|for, treated|treatment for,
        sensitive|insensitive|sensitivity for|to, detection of, referred|admitted with|for,
        limit|limiting|limited|preclude the? evaluation|assessment of,
        consider|recommend placement|insertion|placing|inserting, prior to, clinical concern,
        should symptom, presenting|presented with, patient|pt|man|woman|male|female with known,
        prevention of,
        radiograph|film|study|exam|examination|xray|ray requested|obtained|performed|ordered?
        for""",
    Kind.DENIED: """
        none, nil, negative|neg, false, lacking, unlikely, improbable, n or a, na, #zero""",
    Kind.DOUBTED: """
        if any|present, less likely, in|on|within the differential,
        would have|give this|a? similar? appearance""",
    Kind.PROPOSED: "recommended|advised|needed|required|warranted|indicated|planned|requested",
    Kind.MISSABLE: """
        can|could|may|might be missed|occult|overlooked, not mentioned|reported""",
    Kind.ABSENT: "absent",
    Kind.RESOLVED: """
        resolved|cleared|disappeared|gone|subsided|evacuated|drained|resected|excised,
        resolution""",
    Kind.REMOVED: """
        removed|discontinued|explanted|withdrawn|dced, taken|come out, pulled out?, removal""",
    Kind.SEEN: """
        seen|identified|visualized|visualised|visible|present|evident|apparent|appreciated|noted,
        demonstrated|detected|detectable|observed|found|shown|discernible|perceptible|appreciable,
        depicted|confirmed|identifiable|developed|recurred|reaccumulated|exist, in place|situ,
        a feature, yes|true|positive""",
    Kind.EXCLUDE: "exclude, rule out",
    Kind.EXCLUDED: "excluded, ruled out",
    Kind.ASSESS: "assess|assessed|evaluate|evaluated|determined|judged|measured|assessable",
    Kind.HARD: "difficult|hard|impossible to, poorly|suboptimally",
    Kind.PARTLY: """
        nearly|almost|near|largely|mostly|partly|partially|partial|incomplete|incompletely,
        some|slight|further|continued|progressive|gradual|substantial|substantially, well,
        to? document|ensure|confirm|assure|verify, until, virtually|practically|slow|slowly,
        failure of""",
    Kind.CHANGE: """
        change|changed|difference|different|increase|decrease|improvement|progression|growth,
        reduction|alteration|deterioration, worsening|enlargement in, worsening of,
        larger|smaller|worse|better|progressed|grown|moved""",
    Kind.PRIOR: f"previously|before|earlier|yesterday, on|in|at the? {_EARLIER}",
    Kind.STILL: """
        stable|unchanged|similar|constant|persistent|persisting|persist|persisted|remain|remained,
        improved|improving|worsened|worsening|decreased|decreasing|resolving|again|known|ongoing,
        redemonstrated|redemonstration|continue,
        withdrawn|withdrawal|pulled back|by|to|into|slightly|approximately|about|#number,
        should|could|can|must be withdrawn|removed|pulled, recommend|consider|suggest removal,
        neither better nor worse, not only,
        removed|withdrawn and then? replaced|reinserted|exchanged""",
    Kind.GRADE: "mild|moderate|severe|marked|minimal|extensive|massive, mildly|moderately|markedly",
    Kind.DETAIL: """
        a|an, small|tiny|trace, left|right|bilateral|bibasilar|bibasal|basilar|basal|retrocardiac,
        patchy|linear|streaky|subsegmental|multifocal|diffuse|scattered,
        old|healed|chronic|multiple, new|newly""",
    Kind.SURE: "definite|obvious|unequivocal|frank",
    Kind.GROWN: "increased|increasing|enlarging",
    Kind.LARGE: """
        enlarged|enlargement|large|big|huge|wide|widened|widening|broadened|dilated|globular,
        prominent|prominence, bigger|larger|greater|wider than normal|usual|expected,
        exceed|above|beyond the? upper? limit? of? normal""",
    Kind.NORMAL: """
        normal|normally|unremarkable|wnl|nonenlarged|normalized, non enlarged,
        upper|top|high limit|range|end? of? normal, within the? expected|acceptable? limit|range""",
    Kind.BORDERLINE: "borderline|marginally",
    Kind.FINE: "clear|sharp|intact",
    Kind.IS: "is|was|has|appears|seems|looks|measures",
    Kind.ARE: "are|were|have|appear|seem|look",
    Kind.SHOWS: """
        show|showed|demonstrate|reveal|revealed|see|identify|detect|appreciate|contain|display,
        exhibit|find|observe|depict""",
    Kind.LINK: """
        consistent|compatible with, in keeping|line with, cw, represent|representing,
        reflect|reflecting, due|secondary|related|relate|attributable|attributed to, caused by,
        indicate|indicating, indicative|diagnostic|typical|characteristic of,
        support|supporting a|the, point|pointing to""",
    Kind.EVIDENCE: "evidence|sign|eo|recurrence|reaccumulation|visualization, indication of",
    Kind.THE: "the|this|these|his|her|its",
    Kind.OF: "of",
    Kind.AT: """
        in|on|at|over|overlying|overlie|under|behind|within|along|around|from|by|to|into|for,
        above|below|between|through|beneath|across|obscure|obscuring|silhouetting|abutting""",
    Kind.WITH: "with, w, plus, as well as, associated with, accompanied by",
    Kind.AND: "and",
    Kind.OR: "or, nor, and or, andor, versus|vs, favored|favoured over, more likely than",
    Kind.COMMA: "#comma",
    Kind.COLON: "#colon",
    Kind.BREAK: """
        but|however|although|though|yet|while|whereas|whilst, except|excepting, apart|aside from,
        other than, besides, save for, with the exception of, despite, in spite of, following|after,
        status post, sp, there is|are|has|have|was|were|remain|appears|appear, theres, only,
        positive for, otherwise, because, now with|has|show, impression|conclusion""",
    Kind.SKIP: """
        be|been|being, to be, also|both|all|any|now|still|since|currently|today|interval|either,
        significant|significantly|appreciably|relevant|overall|grossly|essentially|really|very|most|more,
        definitely|definitively|clearly|convincingly|confidently|reliably|readily|obviously,
        entirely|completely|complete|fully|totally|total|wholly|absolutely|adequately|accurately,
        radiographically|necessarily|thought|felt|believed|subsequently|slightly|somewhat,
        previously seen|noted|described|identified|visualized|demonstrated|reported|present,
        that|which is|was|were|are|had, that|which would suggest|indicate, age indeterminate,
        in the interval|interim, of uncertain|indeterminate|unclear, left or right,
        right or left""",
}
