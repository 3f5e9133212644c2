"""The database's tables. Entry N takes a store from version N to N + 1; a released entry is never edited."""

MIGRATIONS: tuple[str, ...] = (
    """
    CREATE TABLE documents (
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        data TEXT NOT NULL,
        PRIMARY KEY (kind, key)
    );
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        agent TEXT NOT NULL,
        key TEXT NOT NULL,
        text TEXT NOT NULL,
        stage TEXT NOT NULL
    );
    CREATE INDEX messages_of_agent ON messages (agent, key);
    CREATE TABLE inbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE,
        card TEXT NOT NULL,
        at REAL NOT NULL
    );
    CREATE TABLE journal (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        run TEXT NOT NULL,
        at REAL NOT NULL,
        kind TEXT NOT NULL,
        data TEXT NOT NULL
    );
    CREATE INDEX journal_of_run ON journal (run, seq);
    CREATE TABLE beats (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        run TEXT NOT NULL,
        task TEXT NOT NULL,
        moves INTEGER NOT NULL,
        data TEXT NOT NULL
    );
    CREATE INDEX beats_of_task ON beats (run, task);
    CREATE TABLE usage (
        provider TEXT NOT NULL,
        id TEXT NOT NULL,
        at REAL NOT NULL,
        agent TEXT NOT NULL,
        task TEXT NOT NULL,
        owner TEXT NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cache_read_tokens INTEGER NOT NULL,
        cache_write_tokens INTEGER NOT NULL,
        cost_usd REAL,
        worked_s REAL NOT NULL,
        turns INTEGER NOT NULL,
        PRIMARY KEY (provider, id)
    );
    CREATE INDEX usage_by_time ON usage (at);
    CREATE INDEX usage_of_owner ON usage (owner, cost_usd);
    CREATE INDEX usage_of_task ON usage (task);
    CREATE INDEX usage_of_agent ON usage (agent);
    """,
    # Format 2. Documents now carry a version that a format 1 loopdeck would ignore, so it must not open this.
    """
    CREATE TABLE unreadable (
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        data TEXT NOT NULL,
        why TEXT NOT NULL,
        PRIMARY KEY (kind, key, data)
    );
    """,
)
