"""The figures that the two papers print."""

# KEML, Table 1: precision, recall and F1 on K&H+N, BLESS, ROOT09 and EVALution.
KEML_1 = {
    "Concat": (".909 .906 .904", ".811 .812 .811", ".636 .675 .646", ".531 .544 .525"),
    "Diff": (".888 .886 .885", ".801 .803 .802", ".627 .655 .638", ".521 .531 .528"),
    "NPB": (".713 .604 .550", ".759 .756 .755", ".788 .789 .788", ".530 .537 .503"),
    "NPB+Aug": ("- - .897", "- - .842", "- - .778", "- - .489"),
    "LexNET": (".985 .986 .985", ".894 .893 .893", ".813 .814 .813", ".601 .607 .600"),
    "LexNET+Aug": ("- - .970", "- - .927", "- - .806", "- - .545"),
    "SphereRE": (".990 .989 .990", ".938 .938 .938", ".860 .862 .861", ".620 .621 .620"),
    "LKB-BERT": (".981 .982 .981", ".939 .936 .937", ".863 .864 .863", ".638 .645 .639"),
    "KEML-S": (".984 .983 .984", ".942 .940 .941", ".877 .871 .873", ".649 .651 .644"),
    "KEML": (".993 .993 .993", ".944 .943 .944", ".878 .877 .878", ".663 .660 .660"),
}

# KEML, Table 2: each relation's label and count in each data set.
KEML_2 = {
    "antonym": {"evalution": ("Antonym", 1600), "cogalex": ("ANT", 601)},
    "attribute": {"bless": ("attri", 2731), "evalution": ("HasProperty", 1297)},
    "co-hyponym": {"khn": ("sibl", 25796), "bless": ("coord", 3565), "root09": ("COORD", 3200)},
    "event": {"bless": ("event", 3824)},
    "holonym": {"evalution": ("HasA", 544)},
    "hypernym": {
        "khn": ("hypo", 4292),
        "bless": ("hyper", 1337),
        "root09": ("HYPER", 3190),
        "evalution": ("IsA", 1880),
        "cogalex": ("HYPER", 637),
    },
    "meronym": {
        "khn": ("mero", 1043),
        "bless": ("mero", 2943),
        "evalution": ("PartOf", 654),
        "cogalex": ("PART_OF", 387),
    },
    "random": {
        "khn": ("false", 26378),
        "bless": ("random", 12146),
        "root09": ("RANDOM", 6372),
        "cogalex": ("RANDOM", 5287),
    },
    "substance meronym": {"evalution": ("MadeOf", 317)},
    "synonym": {"evalution": ("Synonym", 1086), "cogalex": ("SYN", 402)},
}

# KEML, Table 3: F1 on CogALex-V's SYN, ANT, HYPER and PART_OF, then overall.
KEML_3 = {
    "GHHH": ".204 .448 .491 .497 .423",
    "LexNET": ".297 .425 .526 .493 .445",
    "STM": ".221 .504 .498 .504 .453",
    "SphereRE": ".286 .479 .538 .539 .471",
    "LKB-BERT": ".281 .470 .532 .530 .464",
    "KEML-S": ".276 .470 .542 .631 .485",
    "KEML": ".292 .492 .547 .652 .500",
    # The text says that dropping random pairs gains .018 and .022.
    "KEML-S, all random pairs": "- - - - .467",
    "KEML, all random pairs": "- - - - .478",
}

# KEML, Table 4: validation F1 with the binary, the multi-way and the full loss.
KEML_4 = {
    "khn": ".964 .972 .983",
    "bless": ".921 .929 .939",
    "root09": ".854 .861 .863",
    "evalution": ".630 .632 .641",
    "cogalex": ".464 .467 .472",
}

# CR-CNN, Tables 2 to 5: a row's title, our system or None, and the paper's F1.
CRCNN: dict[int, list[tuple[str, str | None, str]]] = {
    2: [
        ("full sentence, position embeddings", "crcnn-400", "84.1"),
        ("span, position embeddings", "crcnn-span", "83.5"),
        ("span, no position embeddings", "crcnn-span-no-positions", "82.8"),
        ("full sentence, no position embeddings", "crcnn-no-positions", "74.3"),
    ],
    3: [
        ("no embedding for Other", "crcnn-400", "84.1"),
        ("an embedding for Other", "crcnn-other", "82.7"),
    ],
    4: [
        ("CR-CNN", "crcnn-400", "84.1"),
        ("CNN+Softmax", "cnn-softmax", "82.5"),
        ("CNN+Softmax of Zeng et al. 2014", None, "78.9"),
    ],
    5: [
        ("SVM, Rink and Harabagiu 2010", None, "82.2"),
        ("RNN, Socher et al. 2012", None, "74.8"),
        ("RNN with added features", None, "77.6"),
        ("MVRNN, Socher et al. 2012", None, "79.1"),
        ("MVRNN with added features", None, "82.4"),
        ("CNN+Softmax, Zeng et al. 2014", None, "69.7"),
        ("CNN+Softmax with added features", None, "82.7"),
        ("FCM, Yu et al. 2014", None, "80.6"),
        ("FCM with added features", None, "83.0"),
        ("CR-CNN, the default: 800 dimensions from two large models", "crcnn", "84.1"),
        ("CR-CNN, 400 from BERT-base", "crcnn-400", "84.1"),
        ("CR-CNN, 400 from BERT-base, the published recipe", "crcnn-published", "84.1"),
        ("CR-CNN, 400 from spaCy and two large models", "crcnn-joined", "84.1"),
    ],
}
CRCNN_OTHER_F1 = {"crcnn-400": "50.3", "crcnn-other": "53.8"}
