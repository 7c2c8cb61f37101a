"""The `cache` command."""

import click
lazy from tabulate import tabulate

from taxograph.utils.cache_inventory import CACHE_TYPES, DEFAULT_PRUNED_CACHES, compute_cache_size, prune_cache
from taxograph.utils.filesystem import get_cache_root

BYTES_PER_MEGABYTE = 1e6


@click.command("cache")
@click.argument("cache_names", metavar="[NAME]...", nargs=-1, type=click.Choice(list(CACHE_TYPES)))
@click.option("--prune", is_flag=True, help="Empty the named caches: by default, all except replies.")
def manage_caches(cache_names: tuple[str, ...], prune: bool) -> None:
    """Print the size of each cache, or empty caches."""
    if prune:
        pruned_names = cache_names or DEFAULT_PRUNED_CACHES
        byte_count = sum(map(prune_cache, pruned_names))
        click.echo(f"Deleted {byte_count / BYTES_PER_MEGABYTE:,.1f} MB from {', '.join(pruned_names)}.")
        return
    rows = [
        (name, compute_cache_size(name) / BYTES_PER_MEGABYTE, CACHE_TYPES[name].description)
        for name in cache_names or CACHE_TYPES
    ]
    click.echo(f"{get_cache_root()}\n")
    click.echo(tabulate(rows, ["name", "MB", "contents"], floatfmt=",.1f"))
