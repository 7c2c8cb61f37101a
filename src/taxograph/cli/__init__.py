"""The command-line interface. Library imports are lazy, so that --help loads no numerical library."""
