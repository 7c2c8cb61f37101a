"""The tags with which `taxograph export` writes given classes. As keywords, they would leak the label to the models."""

from taxograph.corpus.schema import LABEL_TAG_PREFIX


def split_label_tags(tags: list[str]) -> tuple[list[str], list[str]]:
    """Return the class names of the `tags` that begin with LABEL_TAG_PREFIX, and the tags that name none of them."""
    class_names = [tag.removeprefix(LABEL_TAG_PREFIX) for tag in tags if tag.startswith(LABEL_TAG_PREFIX)]
    return class_names, [tag for tag in tags if tag.removeprefix(LABEL_TAG_PREFIX) not in class_names]
