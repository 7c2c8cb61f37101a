"""The modules that stages have in common. Every stage in dvc.yaml depends on this directory."""
