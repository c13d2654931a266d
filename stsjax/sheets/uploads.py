"""Answers that cannot be read: uploads, pictures and very long texts. They are left to the instructor.

Such a pair has its reason in the column `UNREAD`, and an empty `text_b`. So, like a blank answer, it teaches
the model nothing, is never suggested, and shares its grade with no other answer.
"""

import re

import polars as pl

from stsjax import tasks
from stsjax.data.pairs import MAX_CHARACTERS
from stsjax.flags import Flag

UNREAD = "unread_reason"

_FILE_NAME = re.compile(r"https?://\S+|[^/\n]{1,200}\.[a-z][a-z0-9]{1,4}", re.IGNORECASE)
_DOCUMENT = re.compile(r"\.(pdf|docx?|odt|rtf|pages|pptx?|xlsx?|png|jpe?g|heic|zip)$", re.IGNORECASE)
# Moodle appends each attachment's name and size to the response, in the words of the site's language.
_ATTACHMENT = r"\.\w{1,5} \(\d[\d.,]*\s?(?:\w{1,2}[BoБ]|bytes)\)\s*$"
_IMAGE = r"""(?i)<img\s(?:[^>"']|"[^"]*"|'[^']*')*\bsrc\s*="""
_TAGS_AND_SPACE = r"""(?:<(?:[^>"']|"[^"]*"|'[^']*')*>|&nbsp;|\s)*"""
_EQUATION = r"(?i)data-equation-content|equation_image|LaTeX:"


def may_name_file(text: str) -> bool:
    """Whether a text has the form of a file's name or address, as `os.path` has too."""
    return bool(_FILE_NAME.fullmatch(text.strip()))


def names_document(text: str) -> bool:
    """Whether a text is the name of a file in one of the formats that students hand in."""
    return may_name_file(text) and bool(_DOCUMENT.search(text.strip()))


def with_unread(pairs: pl.DataFrame) -> pl.DataFrame:
    """Mark the unreadable answers among pairs in working form, beside those that the layout marked."""
    answer, is_asked = pl.col("text_b"), pl.col("task").is_in(tasks.having("has_prompt"))
    if not pairs.select(is_asked.any()).item():
        return pairs

    def is_picture(text: pl.Expr) -> pl.Expr:
        is_bare = text.str.contains(f"^{_TAGS_AND_SPACE}$")
        return text.str.contains(_IMAGE) & is_bare & ~text.str.contains(_EQUATION)

    # Where the reference is a tag or a file's name too, that is what the question asks for.
    found = (
        pl.when(answer.str.contains(_ATTACHMENT) & ~pl.col("text_a").str.contains(_ATTACHMENT))
        .then(pl.lit(Flag.UPLOAD.value))
        .when(is_picture(answer) & ~pl.col("text_a").str.contains("(?i)<img"))
        .then(pl.lit(Flag.PICTURE.value))
        .when(answer.str.len_chars() > MAX_CHARACTERS)
        .then(pl.lit(Flag.TOO_LONG.value))
    )
    reason = pairs.select(pl.coalesce(unread(pairs), pl.when(is_asked).then(found)).alias(UNREAD))[UNREAD]
    if not reason.count():
        return pairs.drop(UNREAD, strict=False)
    return pairs.with_columns(reason, text_b=pl.when(reason.is_null()).then(answer).otherwise(pl.lit("")))


def unread(pairs: pl.DataFrame) -> pl.Series:
    """By pair, why its answer cannot be read, or null."""
    absent = pl.Series(UNREAD, dtype=pl.String).clear(pairs.height)
    return pairs.get_column(UNREAD, default=absent).cast(pl.String).replace("", None)
