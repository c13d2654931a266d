"""This module removes the formatting that an editor adds to a text: HTML, and some Markdown and LaTeX.

Text that only resembles markup is kept, such as `a < b`, `List<int>`, or a tag that the text discusses.
"""

import html
import re

_BLOCKS = "p div li ul ol dl dt dd table thead tbody tr td th pre blockquote h1 h2 h3 h4 h5 h6 html body o:p"
_INLINE = "span b i u s em strong font a code tt kbd sub sup mark small big ins del strike"
_VOID = "br hr img meta col"
BLOCKS, INLINE, VOID = (frozenset(names.split()) for names in (_BLOCKS, _INLINE, _VOID))

_MARKUP_CHARACTER = re.compile(r"[<&*`$\\]")  # All markup contains one of these characters.
_TAG = re.compile(
    r"""<(?P<closes>/?) (?P<name>[a-z][a-z0-9:]{0,12})
        (?P<attributes>(?:\s+[\w:-]+ \s*=\s* (?:"[^"]*" | '[^']*' | [^\s"'<>]+))*) \s*/?>""",
    re.VERBOSE | re.IGNORECASE,
)
_HIDDEN_CONTENT = re.compile(
    r"<!--(?:(?!<!--).)*?-->|<(style|script)\b(?:(?!<\1).)*?</\1>", re.DOTALL | re.IGNORECASE
)
_ENTITY = re.compile(r"&(?:[a-z][a-z0-9]{1,10}|#\d{1,7}|#x[0-9a-f]{1,6});", re.IGNORECASE)
_MENTION_BEFORE = re.compile(r"\b(?:the|an?|tags?|elements?) $", re.IGNORECASE)
_MENTION_AFTER = re.compile(r" (?:tag|element)s?\b", re.IGNORECASE)
_MENTION_LOOKBEHIND = 12  # This many characters before a tag are searched for a word such as "the" or "tag".
_LANGUAGE = re.compile(r"\b(?:x?html5?|xml|markup|markdown|latex)\b|\b(?:which|what) tags?\b", re.IGNORECASE)
# These patterns show that a rich-text editor wrote the HTML: it escapes typed tags, and sets `dir` on
# paragraphs.
_FROM_EDITOR = re.compile(r"""&lt;|^<p dir=["']""")
# Canvas's editor stores an equation as an image, with the LaTeX source in this attribute.
_EQUATION = re.compile(r"""\sdata-equation-content\s*=\s*(["'])(.*?)\1""", re.DOTALL)
_REPLACEMENTS = {"<sup": "^(", "/sup": ")", "<img": " [image] "}

_EMPHASIS = re.compile(r"(?<![\w*`)])(\*\*|`)(?=\S)([^*`\n]+)(?<=\S)\1(?![\w*`(])")
_MATHS = re.compile(
    r"\\\((.{1,300}?)\\\)|\\\[(.{1,300}?)\\\]|\$\$([^$]+)\$\$|(?<!\w)\$(?=\S)([^$]+)(?<=\S)\$(?!\w)"
)
_COMMANDS = {
    **dict.fromkeys(("times", "cdot"), "*"),
    **dict.fromkeys(("le", "leq"), "<="),
    **dict.fromkeys(("ge", "geq"), ">="),
    **dict.fromkeys(("ne", "neq"), "!="),
    **dict.fromkeys(("text", "mathrm", "left", "right"), ""),
    "lt": "<",
    "gt": ">",
    "div": "/",
    "%": "%",
    ",": " ",
    " ": " ",
}
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
_NEEDLESS_BRACKETS = re.compile(r"(?<=\^)\(([-+\u2212]?\w+)\)|\((\w+)\)(?=/)|(?<=/)\((\w+)\)")


def plain(text: str, *, about_markup: bool = False) -> str:
    """Return the text without its markup. A text that has no markup is returned unchanged.

    Args:
        text: A cell's text.
        about_markup: Whether the question is about markup. If so, only an editor's own HTML is removed.
    """
    if not _MARKUP_CHARACTER.search(text) or (about_markup and not _FROM_EDITOR.search(text)):
        return text
    cleaned = _without_tags(text) if "<" in text else text
    cleaned = _ENTITY.sub(lambda entity: html.unescape(entity[0]), cleaned)
    if not about_markup:
        cleaned = _MATHS.sub(lambda maths: _from_latex(_only_group(maths)), _EMPHASIS.sub(r"\2", cleaned))
    if cleaned == text:
        return text
    return " ".join(_NEEDLESS_BRACKETS.sub(_only_group, cleaned).split())


def is_about_markup(text: str) -> bool:
    """Return whether a question or a reference answer names a markup language or mentions an HTML tag."""
    seen = text if _TAG.fullmatch(text) else plain(text)
    tags = (tag["name"].lower() for tag in _TAG.finditer(seen))
    return bool(_LANGUAGE.search(seen)) or any(
        len(name) > 1 or name == "p" for name in filter(_is_html, tags)
    )


def _is_html(name: str) -> bool:
    return name in BLOCKS or name in INLINE or name in VOID


def _without_tags(text: str) -> str:
    text = _HIDDEN_CONTENT.sub(" ", text)
    tags = [tag for tag in _TAG.finditer(text) if _is_html(tag["name"].lower())]
    opened, closed = ({tag["name"].lower() for tag in tags if tag["closes"] == end} for end in ("", "/"))
    # Block tags count as formatting only if the text starts with a tag or has two adjacent tags.
    is_page = text.lstrip().startswith("<") or "><" in text

    def replacement(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if equation := _EQUATION.search(tag["attributes"]):
            return f" {_from_latex(html.unescape(equation[2]))} "
        is_whole = name in VOID or tag["attributes"] or (name in opened and name in closed)
        if not is_whole or (name in BLOCKS and not is_page) or _is_mentioned(tag, text) or not _is_html(name):
            return tag[0]
        return _REPLACEMENTS.get((tag["closes"] or "<") + name, "" if name in INLINE else " ")

    return _TAG.sub(replacement, text)


def _is_mentioned(tag: re.Match[str], text: str) -> bool:
    """Return whether the text mentions the tag instead of using it, as in "the <br> tag"."""
    before = _MENTION_BEFORE.search(text, max(tag.start() - _MENTION_LOOKBEHIND, 0), tag.start())
    stands_apart = not text[tag.end() : tag.end() + 1].strip(" .,")
    follows_space = text[tag.start() - 1 : tag.start()] in ("", " ")
    return bool((before and stands_apart) or (follows_space and _MENTION_AFTER.match(text, tag.end())))


def _from_latex(maths: str) -> str:
    formula = _FRACTION.sub(r"(\1)/(\2)", maths)
    formula = re.sub(r"\^\{([^{}]*)\}", r"^(\1)", formula)
    formula = re.sub(r"\\([a-zA-Z]+|.)", lambda command: _COMMANDS.get(command[1], command[1]), formula)
    return re.sub(r"[{}_]", "", formula)


def _only_group(match: re.Match[str]) -> str:
    return next(group for group in match.groups() if group is not None)
