"""This module defines `Judge`, which names a language model and the server that runs it."""

from dataclasses import KW_ONLY, dataclass
from urllib.parse import urlsplit

from stsjax.arguments import Count, Name, Switch, checked
from stsjax.errors import InputError

HOW_TO_NAME = (
    "Give it with --judge-url, as in http://localhost:11434/v1 (stsjax.Judge(MODEL, url=...) in Python)."
)


@dataclass(frozen=True)
class Judge:
    """A judge is a language model that reads each pair. Any API key is taken from `OPENAI_API_KEY`.

    Args:
        model: The model's name on the server.
        url: The server's base address, which usually ends in `/v1`. There is no default, and a saved model
            holds none.
        requests: How many requests are under way at once.
        probabilities: Whether a verdict is the mean under the token probabilities, or the reply itself. By
            default it is the first if the server gives them. A fit settles this for good.
    """

    model: str
    url: str | None = None
    _: KW_ONLY
    requests: int = 8
    probabilities: bool | None = None

    def __post_init__(self) -> None:
        kinds = {"model": Name, "url": Name | None, "requests": Count, "probabilities": Switch | None}
        for name, kind in kinds.items():
            checked(name, getattr(self, name), kind)
        if self.url is None:
            return
        try:
            parts = urlsplit(self.url)
        except ValueError:
            parts = urlsplit("")
        if parts.username or parts.password or parts.query or parts.fragment:
            raise InputError(
                "The judge's address may hold no password and no query. Put a key in OPENAI_API_KEY."
            )
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError(f"The judge's address must start with http:// or https://. {HOW_TO_NAME}")

    @property
    def host(self) -> str:
        return urlsplit(self.url or "").netloc

    def check_address(self) -> None:
        """Refuse to go on without an address."""
        if self.url is None:
            raise InputError(f"The judge {self.model!r} needs its server's address. {HOW_TO_NAME}")
