"""Writes the schema and rows of databases as JSON. It runs inside a sandbox, with only the standard library.

Its arguments are a JSON list of sources and the file to write. `trees/databases.py` describes the result.
"""

import hashlib
import json
import os
import re
import sqlite3
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any

# A longer table is only counted.
MOST_ROWS = 50_000
_MOST_CHARS = 60
_SQL_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--.*|/\*(?s:.*?)\*/|\w+|\s+|.""")

Row = list[Any]


class Database(ABC):
    """One database. Each query gives text or None in every field.

    `columns` gives a table, a column, its type, its default, and "1" if it is required.
    `constraints` gives a table, a name, a kind, one of its columns and a detail, in the order of those columns.
    `objects` gives a kind, a name and a definition, for all that is not a table.
    """

    name: str
    columns: str
    constraints: str
    objects: str
    quote = '"'

    @abstractmethod
    def query(self, *statements: str) -> list[Row]: ...

    def quoted(self, name: str) -> str:
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def source(self, table: str) -> str:
        """What follows FROM, to read a table."""
        return self.quoted(table)

    def constraint_rows(self) -> list[Row]:
        return self.query(self.constraints)

    def read(self) -> dict[str, Any]:
        tables: dict[str, dict[str, Any]] = {}
        for table, column, kind, default, required in self.query(self.columns):
            columns = tables.setdefault(table, {"columns": {}, "constraints": []})["columns"]
            columns[column] = {"type": kind, "default": default, "required": required == "1"}
        found: dict[tuple[str, str], dict[str, Any]] = {}
        for table, name, kind, column, detail in self.constraint_rows():
            if (table, name) not in found and table in tables:
                found[table, name] = {"kind": kind, "columns": [], "detail": detail or ""}
                tables[table]["constraints"].append(found[table, name])
            if column and table in tables:
                found[table, name]["columns"].append(column)
        self._add_rows(tables)
        objects = {f"{kind} `{name}`": " ".join((text or "").split()) for kind, name, text in self.query(self.objects)}
        return {"tables": tables, "objects": objects}

    def _add_rows(self, tables: dict[str, dict[str, Any]]) -> None:
        counts = self.query(*(f"SELECT count(*) FROM {self.source(name)}" for name in tables))
        selects = []
        for number, ((name, table), (size,)) in enumerate(zip(tables.items(), counts, strict=True)):
            table |= {"size": int(size), "rows": [] if int(size) <= MOST_ROWS else None}
            if 0 < int(size) <= MOST_ROWS:
                columns = ", ".join(map(self.quoted, table["columns"]))
                selects.append(f"SELECT {number}, {columns} FROM {self.source(name)}")
        in_order = list(tables.values())
        for number, *values in self.query(*selects):
            in_order[int(number)]["rows"].append(list(map(_shortened, values)))


class SqliteFile(Database):
    _TABLES = "sqlite_master t, {} WHERE t.type = 'table' AND t.rootpage > 0 AND t.name NOT GLOB 'sqlite_*'"
    columns = f"""
        SELECT t.name, c.name, lower(c.type), CASE WHEN c.hidden THEN 'generated' ELSE c.dflt_value END, c."notnull"
        FROM {_TABLES.format("pragma_table_xinfo(t.name) c")} ORDER BY t.name, c.cid"""
    constraints = f"""
        SELECT owner, name, kind, part, detail FROM (
            SELECT t.name owner, '' name, 'primary key' kind, c.name part, '' detail, c.pk place
            FROM {_TABLES.format("pragma_table_info(t.name) c")} AND c.pk
            UNION ALL
            SELECT t.name, i.name, CASE WHEN i."unique" THEN 'unique constraint' ELSE 'index' END, c.name,
                (SELECT substr(sql, instr(sql, '(')) FROM sqlite_master WHERE name = i.name
                    AND (i.partial OR EXISTS (SELECT 1 FROM pragma_index_info(i.name) WHERE name IS NULL))), c.seqno
            FROM {_TABLES.format("pragma_index_list(t.name) i, pragma_index_info(i.name) c")} AND i.origin != 'pk'
            UNION ALL
            SELECT t.name, 'key ' || k.id, 'foreign key', k."from", 'to ' || k."table"
                || CASE k.on_delete WHEN 'NO ACTION' THEN '' ELSE ', on delete ' || lower(k.on_delete) END, k.seq
            FROM {_TABLES.format("pragma_foreign_key_list(t.name) k")}
        ) ORDER BY owner, name, place"""
    objects = "SELECT replace(type, 'table', 'virtual table'), name, sql FROM sqlite_master WHERE rootpage = 0"

    def __init__(self, path: str) -> None:
        self.name = path

    def query(self, *statements: str) -> list[Row]:
        with closing(sqlite3.connect(Path(self.name).absolute())) as connection:
            connection.text_factory = _text
            rows = [row for statement in statements for row in connection.execute(statement)]
        return [[None if value is None else _sqlite_text(value) for value in row] for row in rows]

    def source(self, table: str) -> str:
        # An index may need a collation that only the product has.
        return f"{self.quoted(table)} NOT INDEXED"

    def constraint_rows(self) -> list[Row]:
        """SQLite keeps a table's checks only in the statement that created it."""
        tables = self.query("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
        checks = [[name, check, "check", None, check] for name, sql in tables for check in _checks_in(sql)]
        return [*self.query(self.constraints), *checks]


class ServedDatabase(Database):
    """A database that is read through its server's own client, which prints fields between tabs."""

    null: str
    databases: str

    def __init__(self, source: dict[str, str], database: str) -> None:
        self.settings, self.database = source, database
        self.name = f"{source['name']}/{database}"

    @abstractmethod
    def client(self) -> list[str]: ...

    def printing(self, statement: str) -> str:
        return statement

    def query(self, *statements: str) -> list[Row]:
        script = "".join(f"{self.printing(statement)};\n" for statement in statements).encode()
        env = {**os.environ, "MYSQL_PWD": self.settings["password"], "PGCLIENTENCODING": "UTF8"}
        done = subprocess.run(self.client(), input=script, capture_output=True, env=env, check=False)
        if done.returncode:
            sys.exit(f"{self.name}: {_text(done.stderr)}")
        lines = _text(done.stdout).split("\n")[:-1]
        return [[None if field == self.null else field for field in line.split("\t")] for line in lines]


class Postgres(ServedDatabase):
    null = r"\N"
    first_database = "template1"
    databases = "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate"
    # The product's own objects: not those of the system or of an extension.
    _OWN = """{0}::regnamespace::text !~ '^(pg_|information_schema$)'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = {1} AND deptype = 'e')"""
    _TABLE = f"t.relkind IN ('r', 'p') AND {_OWN.format('t.relnamespace', 't.oid')}"
    columns = f"""
        SELECT t.oid::regclass, c.attname, format_type(c.atttypid, c.atttypmod),
            CASE WHEN c.attidentity != '' THEN 'generated' ELSE pg_get_expr(d.adbin, d.adrelid) END, c.attnotnull::int
        FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
            LEFT JOIN pg_attrdef d ON d.adrelid = t.oid AND d.adnum = c.attnum
        WHERE {_TABLE} ORDER BY t.relname, c.attnum"""
    constraints = f"""
        SELECT owner::regclass, name, kind, part, detail FROM (
            SELECT t.oid, i.indexrelid,
                CASE WHEN i.indisprimary THEN 'primary key' WHEN i.indisunique THEN 'unique constraint'
                    ELSE 'index' END,
                coalesce(c.attname::text, pg_get_indexdef(i.indexrelid, place, true)),
                'where ' || pg_get_expr(i.indpred, t.oid, true), place
            FROM pg_class t JOIN pg_index i ON i.indrelid = t.oid CROSS JOIN generate_series(1, i.indnkeyatts) place
                LEFT JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum = i.indkey[place - 1]
            WHERE {_TABLE}
            UNION ALL
            SELECT t.oid, k.oid,
                CASE k.contype WHEN 'f' THEN 'foreign key' WHEN 'c' THEN 'check' ELSE 'exclusion constraint' END,
                c.attname::text,
                CASE k.contype WHEN 'f' THEN 'to ' || k.confrelid::regclass
                    || coalesce(', ' || lower(substring(pg_get_constraintdef(k.oid), 'ON DELETE (?:SET )?[A-Z]+')), '')
                    ELSE regexp_replace(pg_get_constraintdef(k.oid, true), '^CHECK ', '') END,
                array_position(k.conkey, c.attnum)
            FROM pg_class t JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype IN ('f', 'c', 'x')
                LEFT JOIN pg_attribute c ON k.contype = 'f' AND c.attrelid = t.oid AND c.attnum = ANY (k.conkey)
            WHERE {_TABLE}
        ) found (owner, name, kind, part, detail, place) ORDER BY owner, name, place"""
    objects = f"""
        SELECT 'view', t.oid::regclass::text, pg_get_viewdef(t.oid) FROM pg_class t
            WHERE t.relkind IN ('v', 'm') AND {_OWN.format("t.relnamespace", "t.oid")}
        UNION ALL SELECT 'function', f.oid::regprocedure::text, pg_get_functiondef(f.oid) FROM pg_proc f
            WHERE f.prokind != 'a' AND {_OWN.format("f.pronamespace", "f.oid")}
        UNION ALL SELECT 'trigger', tgrelid::regclass || '.' || tgname, tgenabled::text || pg_get_triggerdef(oid)
            FROM pg_trigger WHERE NOT tgisinternal
        UNION ALL SELECT 'enum value', enumtypid::regtype || '.' || enumlabel, '' FROM pg_enum
        UNION ALL SELECT 'extension', extname::text, extversion FROM pg_extension
        UNION ALL SELECT 'row policy', tablename || '.' || policyname, p::text FROM pg_policies p
        UNION ALL SELECT 'row security of', t.oid::regclass::text, '' FROM pg_class t WHERE relrowsecurity AND {_TABLE}
        UNION ALL SELECT 'privileges on', t.oid::regclass::text, relacl::text FROM pg_class t
            WHERE relacl != acldefault('r', relowner) AND {_TABLE}"""

    def client(self) -> list[str]:
        own = self.settings
        login = ["-h", "localhost", "-p", own["port"], "-U", "postgres", "-d", self.database]
        return [f"{own['programs']}/psql", "--no-psqlrc", "--quiet", "-v", "ON_ERROR_STOP=1", *login]

    def printing(self, statement: str) -> str:
        return f"COPY ({statement}) TO STDOUT"

    def source(self, table: str) -> str:
        # The server has quoted this name already.
        return f"ONLY {table}"


class Mysql(ServedDatabase):
    null = "NULL"
    quote = "`"
    first_database = "mysql"
    databases = """SELECT schema_name FROM information_schema.schemata
        WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"""
    columns = """
        SELECT table_name, column_name, CAST(column_type AS CHAR),
            IF(extra REGEXP 'auto_increment|(VIRTUAL|STORED) GENERATED', 'generated', CAST(column_default AS CHAR)),
            is_nullable = 'NO'
        FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
        WHERE table_schema = database() AND table_type = 'BASE TABLE' ORDER BY table_name, ordinal_position"""
    constraints = """
        SELECT owner, name, kind, part, detail FROM (
            SELECT table_name owner, index_name name,
                CASE WHEN index_name = 'PRIMARY' THEN 'primary key' WHEN non_unique THEN 'index'
                    ELSE 'unique constraint' END kind,
                coalesce(column_name, CAST(expression AS CHAR)) part, '' detail, seq_in_index place
            FROM information_schema.statistics WHERE table_schema = database()
            UNION ALL
            SELECT k.table_name, concat('key ', constraint_name), 'foreign key', column_name,
                concat('to ', k.referenced_table_name,
                    IF(delete_rule = 'NO ACTION', '', concat(', on delete ', lower(delete_rule)))), ordinal_position
            FROM information_schema.key_column_usage k
                JOIN information_schema.referential_constraints USING (constraint_schema, constraint_name)
            WHERE constraint_schema = database() AND k.referenced_table_name IS NOT NULL
            UNION ALL
            SELECT table_name, concat('check ', constraint_name), 'check', NULL, CAST(check_clause AS CHAR), 0
            FROM information_schema.table_constraints
                JOIN information_schema.check_constraints USING (constraint_schema, constraint_name)
            WHERE constraint_schema = database() AND constraint_type = 'CHECK'
        ) found ORDER BY owner, name, place"""
    objects = """
        SELECT 'view', table_name, CAST(view_definition AS CHAR) FROM information_schema.views
            WHERE table_schema = database()
        UNION ALL SELECT 'trigger', trigger_name, CAST(action_statement AS CHAR) FROM information_schema.triggers
            WHERE trigger_schema = database()
        UNION ALL SELECT 'function', routine_name, CAST(routine_definition AS CHAR) FROM information_schema.routines
            WHERE routine_schema = database()
        UNION ALL SELECT 'event', event_name, CAST(event_definition AS CHAR) FROM information_schema.events
            WHERE event_schema = database()"""

    def client(self) -> list[str]:
        own = self.settings
        output = ["--batch", "--skip-column-names", "--binary-as-hex", "--default-character-set=utf8mb4"]
        login = ["-h", "127.0.0.1", "-P", own["port"], "-u", "root", f"--database={self.database}"]
        return [f"{own['programs']}/mysql", "--no-defaults", *output, *login]


_SERVERS: dict[str, type[Postgres | Mysql]] = {"postgres": Postgres, "mysql": Mysql}


def _databases_in(sources: Sequence[dict[str, str]]) -> Iterator[Database]:
    for source in sources:
        if source["kind"] == "sqlite":
            yield SqliteFile(source["name"])
        else:
            server = _SERVERS[source["kind"]]
            for (name,) in server(source, server.first_database).query(server.databases):
                yield server(source, name)


def _checks_in(statement: str) -> Iterator[str]:
    """The condition of each CHECK in a CREATE TABLE statement, with its parentheses."""
    tokens = [" " if token.isspace() else token for token in _SQL_TOKEN.findall(statement)]
    for start, token in enumerate(tokens):
        if token.upper() == "CHECK" and "(" in tokens[start:]:
            rest = tokens[tokens.index("(", start) :]
            depths = list(accumulate((part == "(") - (part == ")") for part in rest))
            yield "".join(rest[: depths.index(0) + 1])


def _text(content: bytes) -> str:
    return content.decode(errors="backslashreplace")


def _sqlite_text(value: object) -> str:
    return f"0x{value.hex()}" if isinstance(value, bytes) else str(value)


def _shortened(value: str | None) -> str | None:
    """A long value is replaced by its start and a hash of all of it."""
    if value is None or len(value) <= _MOST_CHARS:
        return value
    return f"{value[:_MOST_CHARS]}…{hashlib.sha256(value.encode()).hexdigest()[:16]}"


if __name__ == "__main__":
    try:
        everything = {database.name: database.read() for database in _databases_in(json.loads(sys.argv[1]))}
    except sqlite3.Error as error:
        sys.exit(f"SQLite: {error}")
    Path(sys.argv[2]).write_text(json.dumps(everything))
