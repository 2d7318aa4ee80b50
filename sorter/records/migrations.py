"""The database's shape: schema/001.sql, 002.sql and so on, applied in order. The last number is its version.

A file only adds: tables, indexes, and columns with constant defaults. A released file never changes.
"""

import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

_STEPS = sorted(Path(__file__).with_name("schema").glob("*.sql"))
VERSION = int(_STEPS[-1].stem)


def migrate(database: sqlite3.Connection, from_version: int) -> None:
    """All steps or none."""
    if from_version == VERSION:
        return
    steps = "\n".join(step.read_text("utf-8") for step in _STEPS if int(step.stem) > from_version)
    with database:
        database.executescript(f"BEGIN IMMEDIATE;\n{steps}\nPRAGMA user_version = {VERSION}; COMMIT;")


def show_newest_shape(database: sqlite3.Connection, version: int, copied: Collection[str] = ()) -> None:
    """For a reader, who may not write: temporary views stand in for the tables that lack columns, or are missing.

    Temporary copies stand in for the tables named in `copied`, so that the reader can amend them.
    """
    if version == VERSION and not copied:
        return
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as newest:
        migrate(newest, 0)
        tables = newest.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        shapes = [(table, creation, _column_defaults(newest, table)) for table, creation in tables.fetchall()]
    for table, creation, defaults in shapes:
        stored = _column_defaults(database, table)
        columns = [f'"{name}"' if name in stored else f'{value} AS "{name}"' for name, value in defaults.items()]
        rows = f"SELECT {', '.join(columns)} " + (f"FROM main.{table}" if stored else "WHERE false")
        if table in copied:
            database.execute(creation.replace("CREATE TABLE", "CREATE TEMP TABLE", 1))
            database.execute(f"INSERT INTO temp.{table} {rows}")
        elif stored.keys() != defaults.keys():
            database.execute(f"CREATE TEMP VIEW {table} AS {rows}")


def _column_defaults(database: sqlite3.Connection, table: str) -> dict[str, str]:
    """As SQL. Empty where there is no such table."""
    columns = database.execute(f"PRAGMA main.table_info({table})")
    return {name: default or "NULL" for _, name, _, _, default, _ in columns}
