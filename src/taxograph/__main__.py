"""The entry point of `python -m taxograph` and `accelerate launch -m taxograph`."""

from taxograph.cli.main import main

main(prog_name="taxograph")
