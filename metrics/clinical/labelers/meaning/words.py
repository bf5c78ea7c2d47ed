"""The names of findings, devices and parts of the chest, and the cues that are said of them.

Phrases are separated by commas. In a phrase, `a|b` is either word, `a_b` is two words as one
choice, and a final `?` makes a word optional. Plurals, hyphens and the endings of `STEMS` need no
entry. The longest phrase wins, which is how "pericardial effusion" is kept from Pleural Effusion.
"""

from metrics.clinical.labelers.meaning.tokens import CONGESTION, DEVICES, OTHER, Kind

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
    old|prior|previous|remote|past|healed infection, old|remote|past pneumonia, nasal congestion,
    line of, horizontal|vertical|thin|fine|track|white|dark|interstitial|junction|fissure line,
    body|muscle mass
"""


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
