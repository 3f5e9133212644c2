"""Several decks as one, on this machine and over ssh. It is a client: it uses only the decks' tables of commands."""
