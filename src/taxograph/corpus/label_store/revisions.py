"""The versions of the labels sheet that were written from a store."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from taxograph.utils.filesystem import write_text

REVISIONS_NAME = "revisions.json"


@dataclass
class RevisionIndex:
    """How many answers of the store each written version of the sheet contained.

    The sheet names its version in the `store_revision` cells of its oldest and newest rows, so that either row
    can be deleted. An answer that this version contained and the sheet lacks was deleted by the user; any other
    missing answer was reverted by Git, or is new.

    Attributes
    ----------
    answer_counts : dict of str to int
        By revision, with the most recently written one last.
    """

    answer_counts: dict[str, int] = field(default_factory=dict)

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Read the index of the store in `directory`. Without a valid index, no row counts as deleted."""
        try:
            return cls(dict(json.loads((directory / REVISIONS_NAME).read_bytes())))
        except FileNotFoundError, ValueError, TypeError:
            return cls()

    def get_answer_count(self, revisions: list[str]) -> int:
        """Return the answer count of a sheet that names `revisions`. With none, it is that of the last run."""
        known_counts = [self.answer_counts.get(name, 0) for name in revisions or list(self.answer_counts)[-1:]]
        return max(known_counts, default=0)

    def record_revision(self, directory: Path, revision: str, answer_count: int) -> None:
        """Save `revision` as the most recent one of the store in `directory`."""
        if list(self.answer_counts.items())[-1:] != [(revision, answer_count)]:
            self.answer_counts.pop(revision, None)
            self.answer_counts[revision] = answer_count
            write_text(directory / REVISIONS_NAME, json.dumps(self.answer_counts))
