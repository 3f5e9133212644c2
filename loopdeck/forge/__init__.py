"""GitHub, Gitea and Forgejo. Import this only once a repository is known to use one: it loads an HTTP client."""
