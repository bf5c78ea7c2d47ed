"""The names of findings, devices and parts of the chest, and the cues that are said of them.

Phrases are separated by commas. In a phrase, `a|b` is either word, `a_b` is two words as one
choice, and a final `?` makes a word optional. Plurals, hyphens and the endings of `STEMS` need no
entry. The longest phrase wins, which is how "pericardial effusion" is kept from Pleural Effusion.
A word such as `#number` stands for a class of words, and `#end` for the end of the sentence.
"""

from metrics.clinical.labelers.meaning.tokens import (
    CONGESTION,
    DEVICES,
    OTHER,
    PLAIN,
    Kind,
    Role,
    Token,
)

STEMS = """
    atelecta consolidat opaci infiltrat fractur pneumothora hydropneumothora hemopneumothora
    hemothora hydrothora metasta neoplas malignan cavita fibro reticul emphysem granulom calcifi
    degenerat hyperinflat hyperexpan atherosclero osteophyt osteopeni osteoporo scolio kypho
    blunt herniat inflam bronchiecta defibrillat arthroplast cannula prosthe spondylo aspirat
"""

_SIDE = "left|right|both|bilateral|either?"
_LUNG = "lung|pulmonary|lobe|parenchymal|apical|perihilar"

FINDINGS: dict[tuple[str, ...], str] = {
    ("Atelectasis",): "atelecta, atx, atel, atelect, collapse|collapsed, microatelectasis",
    # Two names for one thin band, and no doubt that it is there. MeSH's coders read it so too.
    ("Atelectasis", "Lung Opacity"): """
        atelecta or|and_or|andor scar|scarring|fibro,
        scar|scarring or|and_or|andor chronic? subsegmental|linear|discoid? atelecta""",
    ("Cardiomegaly",): """
        cardiomegaly|cardiomegally|megalocardia, cardiac|heart enlargement|dilatation|dilation,
        ventricular|biventricular|atrial|biatrial|chamber|multichamber enlargement|dilatation,
        enlarged|dilated left|right ventricle|atrium,
        enlargement of the left|right ventricle|atrium, increase in the? heart|cardiac size""",
    ("Consolidation",): "consolidat, consol, air bronchogram, consolidat process|change",
    ("Consolidation", "Lung Opacity"): "consolidat opaci",
    ("Edema",): """
        edema|oedema|edematous, chf|ccf, heart|cardiac|congestive|ventricular failure,
        fluid|volume overload, overhydration|hypervolemia, cardiac decompensation,
        overt|frank failure, fluid in|within the|both? lung""",
    (CONGESTION,): """
        congestion|congested, vascular|venous engorgement, congestive change,
        engorged pulmonary? vessel|vasculature""",
    ("Enlarged Cardiomediastinum",): "mediastinal widening|enlargement|prominence|fullness",
    ("Fracture",): """
        fractur, fx|fxs, broken|cracked left|right? rib|bone|clavicle|collarbone,
        rib|bone|clavicle is|are broken, fractur line|deformity, rib fractur|fx|fxs""",
    ("Lung Lesion",): f"""
        nodule|nodularity|micronodule, mass|masses|masslike, mass like|lesion, tumor|tumour,
        neoplas, malignan, carcinoma|adenocarcinoma|cancer, metasta, spn, lump,
        {_LUNG}|cavita|spiculated|coin|nodular|round|rounded lesion, nodular density|focus|foci,
        lesion in|within|at the {_SIDE} upper|middle|mid|lower? lung|lobe|apex|lingula,
        noncalcified|non_calcified pulmonary|lung? nodule, lung nodule|mass|masses|cancer""",
    ("Lung Lesion", "Lung Opacity"): "nodular|masslike|mass_like opaci",
    ("Lung Opacity",): """
        opaci, infiltrat, ggo, ground_glass|groundglass, haziness|haze, shadowing, scar|scarring,
        airspace|air_space|alveolar|parenchymal disease|process|abnormality|filling, fibro,
        interstitial lung? marking|pattern|disease|change|thickening|prominence|abnormality,
        reticul, increased|patchy|hazy|streaky|linear|basilar|bibasilar|parenchymal density,
        increased lung|bronchovascular marking, white_out|whiteout, decreased translucency,
        peribronchial|bronchial_wall thickening, tree in bud, patchy|hazy shadow,
        lung opaci|infiltrat""",
    ("Pleural Effusion",): f"""
        effusion, eff|effs, pleural|subpulmonic fluid|collection, hydrothora, hemothora, empyema,
        chylothorax|haemothorax, pleural and|or pericardial effusion|fluid,
        fluid is|are? seen|present|noted|collection|accumulation|buildup? in|within|into the?
        {_SIDE} minor|major? pleural|pleura|fissure|costophrenic,
        fluid collection|accumulation|buildup? around|surrounding the|both? left|right? lung""",
    ("Pleural Effusion", "Pneumothorax"): "hydropneumothora, hemopneumothora",
    ("Pleural Other",): """
        pleural|pleuroparenchymal|pleural_parenchymal|pleuro_parenchymal|fissural
        thickening|scar|scarring|plaque|calcifi|fibro, fibrothorax, apical|pleural cap|capping,
        thickened|thickening_of the? pleura|fissure, calcifi pleura""",
    ("Pneumonia",): """
        pneumonia|pneumonic, pna, bronchopneumonia, pneumonitis, infection|infectious,
        superinfection, infective, infectious|infective|pneumonic process""",
    ("Pneumothorax",): f"""
        pneumothora, ptx, pleural air|gas,
        air|gas is? seen|present|noted? in|within the {_SIDE} pleural""",
    (DEVICES,): """
        tube|tubing, line, catheter|cath, drain, cannula, device, hardware, apparatus, equipment,
        pacemaker|pacer|ppm, icd|aicd|crt, defibrillat, pulse? generator, picc, cvc|cvl, ett,
        ngt|ogt|njt, trach|tracheostomy, dobhoff|dobbhoff|corpak, swan ganz?, pigtail, sheath,
        introducer|cordis, port|portacath|mediport|powerport, hickman|permacath|permcath|broviac,
        iabp|impella|ecmo, balloon pump, lvad|rvad|vad, loop recorder, stent, shunt tubing,
        vp|ventriculoperitoneal shunt, stimulator|neurostimulator, electrode, prosthe, arthroplast,
        pacing|pacer|epicardial|monitor|monitoring|ecg|ekg|ventricular|atrial wire|lead,
        valve replacement|prosthe,
        mechanical|artificial|bioprosthetic|replaced aortic|mitral? heart? valve,
        tavr|avr|mvr|mitraclip, screw, fixation|metal|metallic|surgical plate|rod,
        intubated|reintubated|intubation, thoracostomy, ivc|caval filter, temperature|ph probe,
        port a cath, left|right ij, embolization coil, foley|quinton|groshong|tlc|hemovac|pleurx,
        pacing system, lead tip|terminate|end|project,
        lead is|are|remain in|intact|unchanged|stable, heartmate|cardiomems|watchman""",
    (OTHER,): """
        airway disease, aspirat, asthma, bronchiolitis|bronchitis, bronchiecta,
        bulla|bullae|bullous, cephalization, contusion, copd, cuffing, emphysem, granulom,
        hyperexpan, hyperinflat, volume loss, blunt, elevation|elevated, eventration, hernia,
        herniat, plaque, thickening, atherosclero, hematoma, hemorrhage, hypertension, aneurysm,
        arthropathy|arthritis, deformity, degenerat, kypho, scolio, dextroscoliosis|levoscoliosis,
        osteopeni, osteoporo, osteophyt, spondylo, bullet, calcifi, density, inflam, lesion,
        adenopathy|lymphadenopathy, cavita, pneumomediastinum|pneumoperitoneum|pneumopericardium,
        free intraperitoneal? air|gas, abscess, tuberculosis|tb, sarcoid|sarcoidosis, ards,
        dislocation, foreign body, goiter, mass effect,
        hilar|vascular prominence|enlargement|fullness, indistinctness,
        enlarged|prominent central? hila|hilum|pulmonary_artery,
        pericardial|joint|glenohumeral effusion|fluid, calcifi pulmonary|lung|granulom? nodule,
        soft_tissue|subcutaneous|wall|laryngeal|extremity|marrow edema|oedema,
        breast|thyroid|neck|abdominal|soft_tissue|skin mass|masses|nodule,
        bone|bony|osseous|skeletal metasta|tumor, vertebral body? collapse, collapsed vertebra,
        collapse of the|a? mid|lower|upper? thoracic|lumbar? vertebra|vertebral|vertebrae|#level,
        granulom infection, wire|lead|catheter|hardware|screw fractur,
        fractur of? the|a? superior|inferior|upper|lower? median? sternotomy|sternal_wire|wire|lead,
        wire|lead is|are fractur|broken, broken sternotomy|sternal? wire|lead""",
}

_OUTLINE = "silhouette|contour|shadow|size|outline|configuration|width|structure|diameter"
STRUCTURES: dict[tuple[str, ...], str] = {
    ("Cardiomegaly",): f"""
        heart {_OUTLINE}?, cardiac|cardiopericardial {_OUTLINE}|and, ctr,
        cardiothoracic|cardio_thoracic ratio|index""",
    ("Enlarged Cardiomediastinum",): f"mediastinum, mediastinal {_OUTLINE}|and",
    ("Enlarged Cardiomediastinum", "Cardiomegaly"): f"""
        cardiomediastinum, cardiomediastinal|cardio_mediastinal {_OUTLINE}|and?""",
}

# Nouns that are no finding. They take a denial or a description away from one that is.
THINGS = """
    lung, hila|hilum, hilar contour|structure, aorta, artery, vessel, vasculature|vascularity,
    pleura, diaphragm|hemidiaphragm, bone, rib, spine, trachea, node, stomach, soft tissue, volume,
    angle, process, disease, abnormality, shift, tension, deviation,
    heart|cardiac border|margin|apex|surgery|transplant, end plate, nipple shadow, kerley a|b? line,
    b line, pleural|septal|suture|staple|lucent|paraspinal|paratracheal|fat line, mid line,
    skin fold, side port, breast prosthe, scar tissue,
    old|prior|previous|remote|past|healed infection, old|remote|past|post pneumonia,
    nasal congestion, line of,
    horizontal|vertical|thin|fine|track|white|dark|interstitial|junction|fissure line,
    body|muscle mass, tube|drain|catheter|line site|tract|track
"""


_EARLIER = "prior|previous|earlier|preceding|comparison|last|old|outside|lateral|frontal"
_COUNT = "#number|a|one|two|three|four|five|six|ten|several|many|some|few|a_few"
_AGO = f"{_COUNT} day|week|month|year|decade ago|earlier|back|previously|before"
_LAST = "last week|month|year|winter|spring|summer|autumn|fall|admission"
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_TAKEN = "withdrawn|removed|pulled|taken|come out?"
_GIVEN = "given|considering|in_view_of|in_light_of"
_PERSON = "patient|pt|man|woman|male|female|child|infant|smoker"

CUES: dict[Kind, str] = {
    Kind.ONE: "one",
    Kind.TIP: "tip, distal end|portion|aspect, side hole, termination",
    Kind.FAULT: "complication|malposition|kink|kinking|migration|loosening|failure|discontinuity",
    Kind.NO: """
        no, nothing, never, negative|neg for, clear|free|devoid of|from, no longer is|are there,
        absence|lack of, rather than, instead of, as opposed to, against, rules|ruling out,
        excludes, zero, unremarkable for, doubt, low|little suspicion|probability|likelihood,
        mimic|mimicking|simulate|simulating, mistaken for""",
    Kind.WITHOUT: "without, with out, wo, sans",
    Kind.NOT: """
        not yet?, no longer, cannot|cant|couldnt, can|could not, isnt|arent|wasnt|werent,
        hasnt|havent, dont|doesnt|didnt, do|does|did not, fail|failed|failing to, unable to, yet to,
        nowhere|nobody, no one""",
    Kind.RESOLUTION: "resolution|clearing|clearance|disappearance|evacuation|resection|excision of",
    Kind.REMOVAL: "removal|discontinuation|explantation|withdrawal|extraction|retrieval of",
    Kind.MAYBE: """
        may|might|could|can, maybe|perhaps, possible|possibly|poss, probable|probably|prob, likely,
        presumed|presumably|presumptive, questionably|questioned|query,
        suspected|suspect, potential|potentially, conceivably, possibility,
        consider|considered|consideration, favor|favored|favour|favoured|favoring|favouring,
        differential|ddx, uncertain|unclear|indeterminate|inconclusive for, suggested,
        suggestion of, a concern,
        can|could|may also? be seen in|with, correlate|correlation clinically? for,
        correlate with symptom|sign,
        cannot|can_not be distinguished|differentiated from""",
    Kind.HINT: """
        concerning|concern|worrisome|worrying|suspicious|suspicion for|of, suggestive of,
        suggest|suggesting, raise|raising the? concern|suspicion|possibility|question""",
    Kind.ASK: """
        indication, reason for, clinical information|question|detail|data,
        to evaluate|assess, evaluate|eval|evaluation|evaluating|assess|assessment|assessing for,
        for evaluation of, look|looking|check for,
        screen|screening|monitor|monitoring|watch|workup|surveillance|observe for, ro,
        please evaluate|assess|exclude|rule_out, to exclude|rule_out|detect|prevent,
        is|are there, in case of, risk of|for, treatment for,
        sensitive|insensitive|sensitivity for|to, detection of, referred|admitted with|for,
        limit|limiting|limited|preclude the? evaluation|assessment of,
        consider|recommend placement|insertion|placing|inserting, prior to, clinical concern,
        should symptom, presenting|presented with, followup|follow_up|fu for|after,
        prevention of,
        radiograph|film|study|exam|examination|xray|ray requested|obtained|performed|ordered?
        for""",
    Kind.DENIED: """
        nil, not any more #end, not there|inserted|indwelling, negative|neg, false, lacking,
        unlikely, improbable, n or a, na, #zero""",
    Kind.DOUBTED: """
        if any|present, less likely, in|on|within the differential,
        would have|give this|a? similar? appearance""",
    Kind.PROPOSED: "recommended|advised|needed|required|warranted|indicated|planned|requested",
    Kind.MISSABLE: """
        can|could|may|might be missed|occult|overlooked, not mentioned|reported""",
    Kind.ABSENT: "absent",
    Kind.RESOLVED: """
        resolved|cleared|subsided|evacuated|drained|resected|excised|abated, resolve, resolution,
        regressed|receded completely|fully|entirely,
        completely|fully regressed|receded|reabsorbed|resorbed""",
    Kind.REMOVED: """
        removed|discontinued|explanted|withdrawn|dced|dcd|dc_d|retrieved|extracted,
        removal|extraction, slipped out completely|entirely, pulled out?,
        pulled|removed out? by the|a,
        out, pulled|come|came|fallen? out of the patient|body|chest,
        taken|took|come|came|fell|fallen out|off|away""",
    Kind.SEEN: """
        seen|identified|visualized|visualised|visible|present|evident|apparent|appreciated|noted,
        demonstrated|detected|detectable|observed|found|shown|discernible|perceptible|appreciable,
        depicted|confirmed|identifiable|developed|exist, in place|situ,
        demonstrable|recognizable, a feature, yes|true|positive""",
    Kind.EXCLUDE: "exclude, rule out, confirm or|nor exclude|rule_out",
    Kind.EXCLUDED: "excluded, ruled out, confirmed or|nor excluded|ruled_out",
    Kind.ASSESS: """
        assess|assessed|evaluate|evaluated|determined|judged|measured|assessable, sure|certain,
        determine|judge|say|said|tell|know|establish|established|ascertain|ascertained|decide,
        discern|distinguish|differentiate|clarify|settle|check""",
    Kind.HARD: """
        difficult|hard|impossible|challenging|insufficient|inadequate to,
        too early|soon|small|subtle|faint|rotated|limited to, limit|preclude the? ability to,
        not possible to, no way to|of, poorly|suboptimally""",
    Kind.PARTLY: """
        nearly|almost|near|largely|mostly|partly|partially|partial|incomplete|incompletely,
        some|slight|further|continued|progressive|gradual|substantial|substantially, well,
        to? document|ensure|confirm|assure|verify, until, virtually|practically|slow|slowly,
        failure of, far from?, on the|its way, halfway|partway""",
    Kind.CHANGE: """
        change|changed|difference|different|increase|decrease|improvement|progression|growth,
        reduction|alteration|deterioration, worsening|enlargement in, worsening of,
        larger|smaller|worse|better|progressed|grown|moved, bigger|denser|wider,
        regression|expansion,
        improve|worsen|differ|progress|grow|shrink|diminish|respond|regress, diminution|shrinkage,
        diminished|shrunk|shrunken|regressed|receded|lessened|reduced|responded|altered|response""",
    Kind.PRIOR: f"previously|before|earlier|yesterday, on|in|at the? {_EARLIER}",
    Kind.STILL: f"""
        stable|unchanged|similar|constant|persistent,
        improved|improving|worsened|worsening|decreased|decreasing|resolving|known|ongoing,
        redemonstrated|redemonstration|continue,
        withdrawn|withdrawal|pulled|pulled_out|come_out
        back|by|to|into|slightly|approximately|about|#number|a_little|a_bit|a_few,
        pulled|come|came|fallen out of,
        backed|backing|migrated|slipped|changed|swapped|switched out,
        should|could|can|must|may|will|would now|safely? be? {_TAKEN},
        should|could|can|must|will be drained|resected,
        is|are|need|planned|scheduled|expected|due|ready|about|going to be? {_TAKEN},
        ready|planned|scheduled|due|plan|candidate for removal, awaiting|pending|before removal of?,
        recommend|consider|suggest removal,
        neither better nor worse, not only|more,
        removed|withdrawn and then? replaced|reinserted|exchanged""",
    Kind.GRADE: "mild|moderate|severe|marked|minimal|extensive|massive, mildly|moderately|markedly",
    Kind.DETAIL: """
        a|an, small|tiny|trace, left|right|bilateral|bibasilar|bibasal|basilar|basal|retrocardiac,
        patchy|linear|streaky|subsegmental|multifocal|diffuse|scattered,
        multiple, new|newly""",
    Kind.SURE: "definite|obvious|unequivocal|frank",
    Kind.GROWN: "increased|increasing|enlarging",
    Kind.LARGE: """
        enlarged|enlargement|large|big|huge|wide|widened|widening|broadened|dilated|globular,
        prominent|prominence, bigger|larger|greater|wider than normal|usual|expected,
        exceed|above|beyond the? upper? limit? of? normal""",
    Kind.NORMAL: """
        returned|return|back|is_back|come_back to the? normal,
        normal|normally|unremarkable|wnl|nonenlarged|normalized, non enlarged,
        upper|top|high limit|range|end? of? normal, within the? expected|acceptable? limit|range""",
    Kind.BORDERLINE: "borderline|marginally",
    Kind.FINE: "clear|sharp|intact",
    Kind.IS: "is|has|appears|seems|looks|measures, appears|seems to have",
    Kind.ARE: "are|have|appear|seem|look, appear|seem to have",
    Kind.SHOWS: """
        show|showed|demonstrate|reveal|revealed|see|identify|detect|appreciate|contain|display,
        exhibit|find|observe|depict""",
    Kind.LINK: """
        consistent|compatible with, in keeping|line with, cw, represent|representing,
        reflect|reflecting, due|secondary|related|relate|attributable|attributed to, caused by,
        indicate|indicating, indicative|diagnostic|typical|characteristic of,
        support|supporting a|the, point|pointing to""",
    Kind.EVIDENCE: "evidence|sign|eo|visualization|presence|existence, indication of",
    Kind.THE: "the|this|these|his|her|its",
    Kind.OF: "of",
    Kind.AT: """
        in|on|at|over|overlying|overlie|under|behind|within|along|around|from|by|to|into|for,
        above|below|between|through|beneath|across|obscure|obscuring|silhouetting|abutting,
        out of|into|to|toward|through|beyond|past|over|along""",
    Kind.WITH: "with, w, plus, associated with, accompanied by",
    Kind.AND: "and",
    Kind.OR: "or, nor, and or, andor, versus|vs, favored|favoured over, more likely than",
    Kind.COMMA: "#comma",
    Kind.COLON: "#colon",
    Kind.BREAK: """
        but|however|although|though|yet|while|whereas|whilst, except|excepting, apart|aside from,
        other than, besides, save for, with the exception of, despite, in spite of, only,
        positive for, otherwise, because, now with|has|show, impression|conclusion""",
    Kind.WORD: f"""
        unclear|uncertain|unknown|not_clear|not_known why|how|when|where|what|which,
        returned|to_return|is_back|are_back|come_back to|for, the|upper|lower|mid back,
        carried|pointed|point|turn|turned|stand|figure|washed|through|spread out,
        in|on|since|by may, said to, recent onset,
        since|from|than|to|with|of|dated {_AGO}, since|from|than|to|with|of|dated {_LAST},
        compared|comparison|relative to|with the? prior|previous|recent,
        since|than the? prior|previous|recent""",
    Kind.SKIP: """
        be|been|being, to be, also|both|all|any|now|still|since|currently|today|interval|either,
        significant|significantly|appreciably|relevant|overall|grossly|essentially|really|very|most|more,
        definitely|definitively|clearly|convincingly|confidently|reliably|readily|obviously,
        entirely|completely|complete|fully|totally|total|wholly|absolutely|adequately|accurately,
        radiographically|necessarily|thought|felt|believed|subsequently|slightly|somewhat,
        previously seen|noted|described|identified|visualized|demonstrated|reported|present,
        that|which is|was|were|are, that|which would suggest|indicate, age indeterminate,
        in the interval|interim, of uncertain|indeterminate|unclear, left or right,
        right or left, or not, if anything""",
}

# Cues that some rule tells from the rest of their kind.
ROLES: dict[tuple[Kind, Role], str] = {
    (Kind.IS, Role.PAST): "was",
    (Kind.ARE, Role.PAST): "were",
    (Kind.WORD, Role.PAST): "had, initially|originally|formerly",
    (Kind.BREAK, Role.PAST): "there was|were|had",
    (Kind.WORD, Role.RELATIVE): "that|which had",
    (Kind.ASK, Role.HISTORY): f"""
        history|hx|pmh|pmhx|phx, ho, history is? positive for, background of,
        previously|recently? treated|hospitalized|hospitalised for|with,
        {_PERSON} with a? known|prior|previous|recent|remote|past,
        prior|previous|earlier|outside ct|study|exam|film|radiograph|imaging
        showed|demonstrated|revealed,
        in a|this {_PERSON} with, old {_PERSON} with, diagnosed with, known to have had,
        recovering|recovered|suffered|suffering from, survivor of,
        prior|previous|past|known diagnosis of,
        {_GIVEN}|setting_of|context_of|because_of|report|reported the|a|his|her|their? patient?
        prior|previous|recent|remote|past|reported|earlier, {_GIVEN} the? patient known""",
    (Kind.WORD, Role.FORMER): f"""
        prior|previous|recent|past|remote|former|childhood|treated,
        previously|recently|once|reportedly|apparently had|treated, has|have|having had,
        he|she|who|{_PERSON} had,
        prior|previous|recent|past|remote|earlier|multiple|recurrent|repeated episode|bout of""",
    (Kind.BREAK, Role.FORMER): "status post, sp",
    (Kind.WORD, Role.AGO): f"""
        {_AGO}, year|month|week|long ago, {_LAST}, in {_MONTHS}? #year,
        in the past|distant_past|remote_past,
        in|during childhood|infancy|youth|adolescence, as a|an child|teenager|infant|baby, at age,
        by|per|in the|her|his? patient? history""",
    (Kind.DETAIL, Role.OLD): "old|healed|healing|chronic",
    (Kind.BREAK, Role.AFTER): "following|after",
    (Kind.SEEN, Role.BACK): """
        recur|recurred|recurring|reoccurred|relapsed|returned|returning, to|a return,
        back|replaced #end,
        reaccumulate|reaccumulated|reaccumulating|reappear|reappeared|reappearing|refilled|recollected,
        redeveloped|redeveloping|reemerged|reformed|resurfaced|reinserted|resited,
        re accumulated|accumulating|appeared|developed|emerged|formed|collected|inserted|occurred,
        come|came|coming|put|now|crept|filled|grown|grew back, regrown|regrew|regrowing,
        built|building|filled|filling|flared back? up, back again|today|now|in_place,
        is|are there again""",
    (Kind.EVIDENCE, Role.BACK): """
        recurrence|reoccurrence|reaccumulation|reappearance|redevelopment|reemergence|relapse,
        reinsertion|recrudescence, re accumulation|emergence|insertion|development""",
    (Kind.WORD, Role.BACK): "recurrent",
    (Kind.STILL, Role.AGAIN): "again|anew|afresh, once more|again, a second|third time",
    (Kind.STILL, Role.LASTS): "persisting|persist|persisted|remain|remained, still there",
    (Kind.WORD, Role.LASTS): "real|genuine|artifact|artefact|artifactual",
    (Kind.RESOLVED, Role.ANY): "gone|disappeared|vanished, went away",
    (Kind.DENIED, Role.NO_LONGER): """
        no longer be? seen|visible|visualized|present|evident|apparent|identified|there|in_place,
        no longer in #end, no_longer|not in|within|inside the patient|body""",
    (Kind.WORD, Role.PART): "one|two|some|most of",
    (Kind.WORD, Role.THAN): "than",
    (Kind.WORD, Role.AS): "as|so|less",
    (Kind.NO, Role.NEITHER): "neither, neither|none of the?",
    (Kind.DENIED, Role.NEITHER): "none",
    (Kind.WITH, Role.LIKEWISE): "as well as, along|together with, as|so is|are|has|have",
    (Kind.MAYBE, Role.UNSURE): """
        uncertain|unclear|indeterminate|inconclusive|equivocal|questionable|question|unsure,
        debatable|arguable|doubtful|ambiguous|undetermined|uncertainty|wonder,
        not sure|certain, remain to be seen|determined|established, in|some doubt""",
    (Kind.WORD, Role.UNSURE): "unknown, not known",
    (Kind.ASK, Role.WHETHER): "whether or_not? there_is|there_are?",
    (Kind.ASK, Role.IF): "if, if there is|are?",
    (Kind.WORD, Role.THAT): "that|about|regarding, as to",
    (Kind.WORD, Role.IT): "it|they|fluid|collection, then|later|once|unfortunately|which|having",
    (Kind.BREAK, Role.THERE): "there is|are|has|have|remain|appears|appear, theres",
}

# Words that stand for two tokens.
COMPOUNDS: dict[str, tuple[Token, ...]] = {
    "extubated|extubation|decannulated": (Token(Kind.FINDING, (DEVICES,)), PLAIN[Kind.REMOVED]),
    "is|are not|no_longer increased": (PLAIN[Kind.IS], Token(Kind.NORMAL, role=Role.SIZE)),
    "can be seen|identified|appreciated|visualized": (PLAIN[Kind.IS], PLAIN[Kind.SEEN]),
    "reason for the|this": (PLAIN[Kind.WORD], PLAIN[Kind.OF], PLAIN[Kind.THE]),
    "return of": (Token(Kind.EVIDENCE, role=Role.BACK), PLAIN[Kind.OF]),
    "#comma having": (PLAIN[Kind.COMMA], Token(Kind.WORD, role=Role.RELATIVE)),
    "is|are back": (PLAIN[Kind.IS], Token(Kind.SEEN, role=Role.BACK)),
    "the other|second|rest": (PLAIN[Kind.THE], PLAIN[Kind.DETAIL]),
    "interstitial marking is|are not prominent|increased": (
        Token(Kind.FINDING, ("Lung Opacity",)),
        PLAIN[Kind.DENIED],
    ),
}
