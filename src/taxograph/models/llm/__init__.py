"""Classification by prompting a local language model or a chat API."""
