"""Stores an export of Nsight Systems as a recording: python3 -m tests.nsys_store EXPORT NAME

It keeps only the tables that the import names, and nothing of the machine's environment or of its
other processes.
"""

import lzma
import re
import sqlite3
import sys

from .accuracy.apps import RECORDINGS, ROOT

STRING_COLUMNS = {"nameId", "textId", "demangledName", "mangledName", "symbol", "module"}
PRIVATE = """
DELETE FROM META_DATA_CAPTURE WHERE name LIKE '%ENVIRONMENT%';
DELETE FROM META_DATA_EXPORT WHERE name NOT LIKE '%VERSION%';
DELETE FROM TARGET_INFO_SYSTEM_ENV WHERE name != 'Hostname';
DELETE FROM PROCESSES WHERE globalPid NOT IN (SELECT globalPid FROM CUPTI_ACTIVITY_KIND_KERNEL);
DELETE FROM ThreadNames WHERE globalTid >> 24 NOT IN (SELECT globalPid >> 24 FROM PROCESSES);
"""

export, name = sys.argv[1:]
database = sqlite3.connect(":memory:")
sqlite3.connect(export).backup(database)
sources = "".join(path.read_text() for path in ROOT.glob("analyzer/nsys/*.c"))
named, strings = set(re.findall(r"\w+", sources)), []
for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
    if table not in named:
        database.execute(f"DROP TABLE {table}")
        continue
    columns = {row[1] for row in database.execute(f"PRAGMA table_info({table})")}
    strings += [f"SELECT IFNULL({column}, -1) FROM {table}" for column in columns & STRING_COLUMNS]
unused = f"DELETE FROM StringIds WHERE id NOT IN ({' UNION '.join(strings)});"
database.executescript(PRIVATE + unused + "VACUUM;")
(RECORDINGS / f"nsys/{name}.sqlite.xz").write_bytes(lzma.compress(database.serialize()))
