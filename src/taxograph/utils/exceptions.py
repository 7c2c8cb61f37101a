"""The exception type for errors in user input."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """An error in the user's data or settings. The message names the cause and the fix."""


def find_closest_match(word: str, choices: Iterable[str]) -> str:
    """Return the element of `choices` whose spelling is closest to `word`, or "" if there are no choices."""
    choices_by_key = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), choices_by_key, n=1, cutoff=0)
    return choices_by_key[matches[0]] if matches else ""
