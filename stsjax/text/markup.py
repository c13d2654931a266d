"""A text without the formatting that an editor gave it: HTML, and a little Markdown and LaTeX.

What only looks like markup stays: `a < b`, `List<int>`, and a tag that the text speaks of.
"""

import html
import re

_BLOCKS = "p div li ul ol dl dt dd table thead tbody tr td th pre blockquote h1 h2 h3 h4 h5 h6 html body o:p"
_INLINE = "span b i u s em strong font a code tt kbd sub sup mark small big ins del strike"
_VOID = "br hr img meta col"
BLOCKS, INLINE, VOID = (frozenset(names.split()) for names in (_BLOCKS, _INLINE, _VOID))

_MARK = re.compile(r"[<&*`$\\]")  # all markup has one of these
_TAG = re.compile(
    r"""<(?P<closes>/?) (?P<name>[a-z][a-z0-9:]{0,12})
        (?P<attributes>(?:\s+[\w:-]+ \s*=\s* (?:"[^"]*" | '[^']*' | [^\s"'<>]+))*) \s*/?>""",
    re.VERBOSE | re.IGNORECASE,
)
_UNSEEN = re.compile(
    r"<!--(?:(?!<!--).)*?-->|<(style|script)\b(?:(?!<\1).)*?</\1>", re.DOTALL | re.IGNORECASE
)
_ENTITY = re.compile(r"&(?:[a-z][a-z0-9]{1,10}|#\d{1,7}|#x[0-9a-f]{1,6});", re.IGNORECASE)
_NAMED_BEFORE = re.compile(r"\b(?:the|an?|tags?|elements?) $", re.IGNORECASE)
_NAMED_AFTER = re.compile(r" (?:tag|element)s?\b", re.IGNORECASE)
_NAME_REACH = 12  # characters before a tag that may hold the word which names it
_LANGUAGE = re.compile(r"\b(?:x?html5?|xml|markup|markdown|latex)\b|\b(?:which|what) tags?\b", re.IGNORECASE)
# An editor escapes the tags that are typed into it, and gives its paragraphs a direction.
_FROM_EDITOR = re.compile(r"""&lt;|^<p dir=["']""")
# Canvas's editor writes an equation as a picture, with its LaTeX in this attribute.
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
    """The text as its reader saw it. One with no markup comes back as it is.

    Args:
        text: A cell's text.
        about_markup: Whether markup is the subject. It then stays, unless an editor plainly added it.
    """
    if not _MARK.search(text) or (about_markup and not _FROM_EDITOR.search(text)):
        return text
    cleaned = _without_tags(text) if "<" in text else text
    cleaned = _ENTITY.sub(lambda entity: html.unescape(entity[0]), cleaned)
    if not about_markup:
        cleaned = _MATHS.sub(lambda maths: _from_latex(_only_group(maths)), _EMPHASIS.sub(r"\2", cleaned))
    if cleaned == text:
        return text
    return " ".join(_NEEDLESS_BRACKETS.sub(_only_group, cleaned).split())


def is_about_markup(text: str) -> bool:
    """Whether a question or a reference names a markup language, or speaks of a tag."""
    seen = text if _TAG.fullmatch(text) else plain(text)
    tags = (tag["name"].lower() for tag in _TAG.finditer(seen))
    return bool(_LANGUAGE.search(seen)) or any(
        len(name) > 1 or name == "p" for name in filter(_is_html, tags)
    )


def _is_html(name: str) -> bool:
    return name in BLOCKS or name in INLINE or name in VOID


def _without_tags(text: str) -> str:
    text = _UNSEEN.sub(" ", text)
    tags = [tag for tag in _TAG.finditer(text) if _is_html(tag["name"].lower())]
    opened, closed = ({tag["name"].lower() for tag in tags if tag["closes"] == end} for end in ("", "/"))
    # Blocks are laid out only in a text that starts with a tag, or else has one right after another.
    is_page = text.lstrip().startswith("<") or "><" in text

    def replacement(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if equation := _EQUATION.search(tag["attributes"]):
            return f" {_from_latex(html.unescape(equation[2]))} "
        is_whole = name in VOID or tag["attributes"] or (name in opened and name in closed)
        if not is_whole or (name in BLOCKS and not is_page) or _is_named(tag, text) or not _is_html(name):
            return tag[0]
        return _REPLACEMENTS.get((tag["closes"] or "<") + name, "" if name in INLINE else " ")

    return _TAG.sub(replacement, text)


def _is_named(tag: re.Match[str], text: str) -> bool:
    """Whether the text speaks of the tag, as in "the <br> tag"."""
    before = _NAMED_BEFORE.search(text, max(tag.start() - _NAME_REACH, 0), tag.start())
    stands_apart = not text[tag.end() : tag.end() + 1].strip(" .,")
    follows_space = text[tag.start() - 1 : tag.start()] in ("", " ")
    return bool((before and stands_apart) or (follows_space and _NAMED_AFTER.match(text, tag.end())))


def _from_latex(maths: str) -> str:
    formula = _FRACTION.sub(r"(\1)/(\2)", maths)
    formula = re.sub(r"\^\{([^{}]*)\}", r"^(\1)", formula)
    formula = re.sub(r"\\([a-zA-Z]+|.)", lambda command: _COMMANDS.get(command[1], command[1]), formula)
    return re.sub(r"[{}_]", "", formula)


def _only_group(match: re.Match[str]) -> str:
    return next(group for group in match.groups() if group is not None)
