"""Saying sorter's sentences in the reader's language.

Refusals come from the daemon as English text, and old records hold their alarms so too. So a sentence is recognised by
its English form, such as "There is no lot {lot}.". In a form, {n} is a number, {name} is a grade or an outlet, {text}
is translated in its turn, and anything else stays as it was typed. What is not recognised stays English.
"""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal

from sorter.monitors.notices import TEXTS

log = logging.getLogger(__name__)

Language = Literal["en", "zh"]

BOOKS = Path(__file__).parent / "web" / "static" / "lang"
_SENTENCE_END = re.compile(r"(?<=[.?]) +")
_NUMBER, _WITHIN_A_SENTENCE = r"-?\d[\d.,e+-]*?", r"(?:(?![.?] ).)+?"
_NUMBERS = ("n", "n2", "percent")
_NAMES = ("name", "reason", "unit")
_MOST_SENTENCES = 4  # in one form
_LONGEST_TEXT = 2000


class Book:
    def __init__(self, language: Language, names: Mapping[str, str], forms: Mapping[str, str]) -> None:
        self.language, self._names = language, names
        most_particular_first = sorted(forms, key=lambda form: -len(re.sub(r"{\w+}", "", form)))
        self._forms = [(_pattern(form), forms[form]) for form in most_particular_first]

    def name(self, name: str) -> str:
        return self._names.get(name, name)

    def say(self, text: str) -> str:
        if not self._forms or len(text) > _LONGEST_TEXT:
            return text
        return re.sub("(?<=[。？]) ", "", " ".join(self._pieces(_SENTENCE_END.split(text))))  # noqa: RUF001

    def _pieces(self, sentences: list[str]) -> Iterator[str]:
        while sentences:
            runs = range(min(len(sentences), _MOST_SENTENCES), 0, -1)
            known = ((count, said) for count in runs if (said := self._recognise(" ".join(sentences[:count]))))
            count, said = next(known, (1, sentences[0]))
            yield said
            sentences = sentences[count:]

    def _recognise(self, text: str) -> str | None:
        for pattern, translation in self._forms:
            if match := pattern.fullmatch(text):
                return translation.format_map({key: self._value(key, part) for key, part in match.groupdict().items()})
        return None

    def _value(self, key: str, part: str) -> str:
        return self.say(part) if key.startswith("text") else self.name(part) if key.startswith(_NAMES) else part


@cache
def book_in(language: Language) -> Book:
    if language == "en":
        return Book(language, {}, {})
    words = read_book(BOOKS / f"{language}.json")
    forms = dict(_notice_forms(words.get("notices", {}))) | read_book(BOOKS / f"{language}-sentences.json")
    return Book(language, words.get("names", {}), forms)


def read_book(path: Path) -> Any:
    """A broken one must not take the screen away."""
    try:
        return json.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        log.warning("The words of %s cannot be read: %s", path, error)
        return {}


def _notice_forms(translations: Mapping[str, list[str]]) -> Iterator[tuple[str, str]]:
    for code in TEXTS.keys() & translations.keys():
        for english, translated in zip(TEXTS[code], translations[code], strict=True):
            if english.endswith(". {detail}"):  # sentences of its own
                yield english.removesuffix(" {detail}"), translated.removesuffix("{detail}")
            else:
                yield english, translated


def _pattern(form: str) -> re.Pattern[str]:
    parts = []
    for literal, key, _, _ in Formatter().parse(form):
        parts.append(re.escape(literal))
        if key:
            is_rest = form.endswith(f": {{{key}}}") and key == "text"  # which may be several sentences
            value = _NUMBER if key in _NUMBERS else ".+" if is_rest else _WITHIN_A_SENTENCE
            parts.append(f"(?P<{key}>{value})")
    return re.compile("".join(parts))
