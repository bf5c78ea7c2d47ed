"""The names of findings, devices and parts of the chest.

Phrases are separated by commas. In a phrase, `a|b` is either word, `a_b` is two words as one
choice, and a final `?` makes a word optional. Plurals, hyphens and the endings of `STEMS` need no
entry. The longest phrase wins, which is how "pericardial effusion" is kept from Pleural Effusion.
"""

from metrics.clinical.labelers.meaning.tokens import CONGESTION, DEVICES, OTHER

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
