"""The disposable index of every note: its text, names, links and claims. A refresh reads only what changed."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

from shiftline.memory.coverage import Aspect, covering
from shiftline.memory.sources import ARCHIVE, Source, key, read_source, subject_key
from shiftline.memory.words import terms, terms_by_word
from shiftline.vault.index import stamps_under
from shiftline.vault.store import Vault

# Raise this whenever a source's fields, its terms or the way in which notes are read change.
_FILE = "search-2.db"
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS notes (n INTEGER PRIMARY KEY, path UNIQUE, stamp, digest, kind, state, id, expires,
        supersession, overruled, problem);
    CREATE TABLE IF NOT EXISTS sources (n INTEGER PRIMARY KEY, json);
    CREATE TABLE IF NOT EXISTS names (name, n, PRIMARY KEY (name, n)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS claims (subject, value, n, PRIMARY KEY (subject, value, n)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS notes_by_kind ON notes (kind, state);
    CREATE INDEX IF NOT EXISTS names_by_note ON names (n);
    CREATE INDEX IF NOT EXISTS claims_by_note ON claims (n);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(title, text, tokenize = 'ascii');
"""
_UNINDEXED = ("agents", "conflicts", f"{ARCHIVE}episodes", "node_modules")
_MOST_TERMS = 150
_MOST_WORDS = 60
_NOTES_A_WORD = 1000
_INDEXED_CHARS = 100_000
_TITLE_WEIGHT = 2


class Index:
    """With a `folder`, only its notes are brought up to date."""

    def __init__(self, vault: Vault, folder: str = "") -> None:
        self._root, self._folder, file = vault.root, folder, vault.private / _FILE
        try:
            self._open(file)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            self._db.close()
            for leftover in vault.private.glob(f"{_FILE}*"):
                leftover.unlink()
            self._open(file)

    def close(self) -> None:
        self._db.close()

    def where(self, condition: str, *values: object, limit: int = -1, order: str = "path") -> list[Source]:
        sql = f"SELECT json FROM notes JOIN sources USING (n) WHERE {condition} ORDER BY {order} LIMIT ?"
        return [Source(**json.loads(row[0])) for row in self._db.execute(sql, (*values, limit))]

    def column(self, expression: str, condition: str, *values: object) -> list[str]:
        return [row[0] for row in self._db.execute(f"SELECT {expression} FROM notes WHERE {condition}", values)]

    def named(self, name: str) -> Source | None:
        """As in Obsidian, of several notes with one name the nearest to the root is meant."""
        found = self.where("n IN (SELECT n FROM names WHERE name = ?)", key(name).removesuffix(".md"))
        return min(found, key=lambda one: (one.kind == "archive", one.path.count("/")), default=None)

    def at(self, paths: Iterable[str]) -> list[Source]:
        return self.where("path IN (SELECT value FROM json_each(?))", json.dumps(list(paths)))

    def linking_to(self, source: Source) -> list[Source]:
        links = "SELECT 1 FROM json_each(sources.json, '$.links') WHERE value IN (SELECT value FROM json_each(?))"
        return self.where(f"EXISTS ({links})", json.dumps(source.names))

    def claiming(self, subject: str) -> list[Source]:
        return self.where("n IN (SELECT n FROM claims WHERE subject = ?)", subject_key(subject))

    def contested(self) -> list[str]:
        return [
            row[0] for row in self._db.execute("SELECT subject FROM claims GROUP BY 1 HAVING min(value) < max(value)")
        ]

    def matching(self, text: str, kinds: Collection[str], limit: int, *, every_word: bool = False) -> list[Source]:
        """The notes that share most with a text, best first."""
        query = _any_of(terms(text))
        if every_word and query:
            query = " AND ".join([query, *(_any_of(word[-2:]) for word in terms_by_word(text)[:_MOST_TERMS])])
        sql = f"""SELECT json FROM sources JOIN (
            SELECT n, bm25(words, {_TITLE_WEIGHT}, 1) AS score FROM words JOIN notes ON n = words.rowid
            WHERE words MATCH ? AND {f"+kind IN ({', '.join('?' * len(kinds))})" if kinds else "1"}
            ORDER BY score, path LIMIT ?) USING (n) ORDER BY score"""
        return [Source(**json.loads(row[0])) for row in self._db.execute(sql, (query, *kinds, limit))] if query else []

    def covering(self, text: str, kinds: Collection[str], limit: int) -> list[Source]:
        """The notes that between them share most with a text, best first."""
        sql = f"""SELECT n, -bm25(words, {_TITLE_WEIGHT}, 1) AS score, bm25(words, 1, 0) < 0
            FROM words JOIN notes ON n = words.rowid WHERE words MATCH ? AND +kind IN ({", ".join("?" * len(kinds))})
            ORDER BY score DESC, path LIMIT {_NOTES_A_WORD}"""
        scores: dict[int, dict[Aspect, float]] = defaultdict(dict)
        for number, word in enumerate(list(dict.fromkeys(terms_by_word(text)))[:_MOST_WORDS]):
            for note, score, in_title in self._db.execute(sql, (_any_of(word), *kinds)):
                scores[note][number, in_title] = score
        sql = "SELECT sources.json FROM json_each(?) AS chosen JOIN sources ON n = chosen.value ORDER BY chosen.key"
        rows = self._db.execute(sql, (json.dumps(list(islice(covering(scores), limit))),))
        return [Source(**json.loads(row[0])) for row in rows]

    def _open(self, file: Path) -> None:
        self._db = sqlite3.connect(file, timeout=120)
        self._db.executescript(_SCHEMA)
        stamps = {path: stamp for path, stamp in self._stamps() if path.isprintable()}
        within = f"WHERE path GLOB '{self._folder}/*'" * bool(self._folder)
        known = dict(self._db.execute(f"SELECT path, stamp FROM notes {within}"))
        changed = [path for path, stamp in stamps.items() if not stamp or known.get(path) != stamp]
        gone = known.keys() - stamps.keys()
        if changed or gone:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                for path in gone:
                    self._remove(path)
                for path in changed:
                    self._put(read_source(self._root, path), stamps[path])

    def _stamps(self) -> Iterable[tuple[str, str]]:
        """In a folder of an Obsidian vault, the notes around it are indexed too, so that links to them resolve."""
        yield from stamps_under(self._root, self._folder, _UNINDEXED)
        for depth, folder in enumerate(() if self._folder else self._root.parents, 1):
            if (folder / ".obsidian").is_dir() and not (self._root / ".obsidian").is_dir():
                above = "/".join([".."] * depth)
                yield from stamps_under(self._root, above, [f"{above}/{self._root.relative_to(folder)}"])
                return

    def _remove(self, path: str) -> None:
        for (number,) in self._db.execute("SELECT n FROM notes WHERE path = ?", (path,)).fetchall():
            for table in ("notes", "sources", "names", "claims"):
                self._db.execute(f"DELETE FROM {table} WHERE n = ?", (number,))
            self._db.execute("DELETE FROM words WHERE rowid = ?", (number,))

    def _put(self, source: Source, stamp: str) -> None:
        db = self._db
        if db.execute(
            "UPDATE notes SET stamp = ? WHERE path = ? AND digest = ?", (stamp, source.path, source.digest)
        ).rowcount:
            return
        self._remove(source.path)
        marks = ("supersedes" in source.lists or "superseded_by" in source.lists, "overruled" in source.lists)
        row = (
            source.path,
            stamp,
            source.digest,
            source.kind,
            source.state,
            source.id,
            source.expires,
            *marks,
            source.problem,
        )
        number = db.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
        db.execute("INSERT INTO sources VALUES (?, ?)", (number, json.dumps(vars(source))))
        db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", [(name, number) for name in source.names])
        claims = [*source.claims.items()]
        if source.kind == "decision" and source.id:
            # Its status can also follow from another decision, so whoever claims one is always compared with it.
            claims.append((f"{source.id}.status", f"as in {source.path}"))
        rows = [(subject_key(subject), key(value), number) for subject, value in claims]
        db.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?, ?)", rows)
        title = (
            f"{source.title} {source.detail('description')} {' '.join(source.claims) if source.kind != 'fact' else ''}"
        )
        words = (" ".join(terms(title)), " ".join(terms(source.text[:_INDEXED_CHARS])))
        db.execute("INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)", (number, *words))


def _any_of(wanted: Iterable[str]) -> str:
    quoted = [f'"{term}"' for term in dict.fromkeys(wanted)][:_MOST_TERMS]
    return f"({' OR '.join(quoted)})" if quoted else ""
