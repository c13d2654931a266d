"""This module lists the English stop words, which have only a grammatical function.

The list is short on purpose. Negation, modal verbs, personal pronouns, quantities and prepositions that have
an opposite ("before", "under") change what a short text says, so they count as content.
"""

_CLASSES = {
    "determiners": "a an the this that these those some any either neither such another own",
    "pronouns": "it its itself myself ourselves yourself yourselves himself herself themselves there here",
    "question words": "what which who whom whose when where why how",
    "auxiliaries": "be am is are was were been being have has had having do does did doing 's 're 've 'd 'm",
    "prepositions": "of in on at to for from by with about as into onto upon through during",
    "conjunctions": "and or but if because while until than so then",
    "adverbs": "also again just too very now once",
}

STOP_WORDS = frozenset(word for words in _CLASSES.values() for word in words.split())

# These are content words here, but like stop words they indicate that a text is a sentence.
PRONOUNS = frozenset(
    {"i", "you", "he", "she", "we", "they", "him", "her", "them", "my", "your", "his", "their"}
)
MODALS = frozenset({"can", "could", "will", "would", "should", "must", "may", "might"})
