"""English function words. Numbers and words of order ("first", "last") are content."""

_CLASSES = {
    "determiners": "a an the this that these those each every either neither some any all both such "
    "another other own same more most few",
    "pronouns": "i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his "
    "himself she her hers herself it its itself they them their theirs themselves there here",
    "question words": "what which who whom whose when where why how",
    "auxiliaries": "be am is are was were been being have has had having do does did doing will would shall "
    "should can could may might must 's 're 've 'd 'll 'm ca wo",
    "prepositions": "of in on at to for from by with about as into onto upon through during before after "
    "above below between against over under up down out off",
    "conjunctions": "and or but if because while until than so then",
    "negation": "no not nor n't",
    "adverbs": "also again just only too very now once",
}

STOP_WORDS = frozenset(word for words in _CLASSES.values() for word in words.split())
