"""The web app and the HTTP API of `taxograph serve`."""
