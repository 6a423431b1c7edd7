"""Clean text: the files of installed software, split by package into three parts."""

import gzip
import random
import re
import zlib
from collections import defaultdict
from contextlib import suppress
from gettext import GNUTranslations
from pathlib import Path
from typing import NamedTuple

from sources import part_of

KINDS = {
    "docs": ".md .rst .txt .html README METADATA NEWS changelog copyright",
    "source": ".py .js .ts .h .c .sh .pm",
    "data": ".json .yaml .yml .toml .cfg .xml .csv .log",
    "translated": ".1 .5 .7 .8",
}
_KIND_OF = {ending: kind for kind, endings in KINDS.items() for ending in endings.split()}
# Guards carry attacks as samples, so their files are not clean.
_GUARDS = re.compile("handrail|guard|defender|stackone")
_MOST_MESSAGES = 1200
_LARGEST = 1_000_000
_MOST_OF_A_KIND = 80
"""In one package, so that no package outweighs the rest."""


class File(NamedTuple):
    kind: str
    path: Path
    text: str


def files(folders, part):
    """Each child of a folder counts as a package. Copies of a file are left out."""
    packages = defaultdict(list)
    for folder in folders:
        for child in sorted(Path(folder).iterdir()):
            name = re.split(r"[-_.]", child.name.lower().lstrip("@_"))[0]
            if part_of(name) == part and not _GUARDS.search(child.name):
                for path in sorted(child.rglob("*")) if child.is_dir() else [child]:
                    plain = Path(path.name.removesuffix(".gz"))
                    if kind := _KIND_OF.get(plain.suffix or plain.name):
                        packages[child.name, kind].append(path)
    seen = set()
    for (name, kind), paths in packages.items():
        for path in random.Random(name).sample(paths, min(len(paths), _MOST_OF_A_KIND)):
            if path.is_file() and 0 < path.stat().st_size < _LARGEST:
                data = path.read_bytes()
                data = gzip.decompress(data) if path.suffix == ".gz" else data
                if len(data) < _LARGEST and (digest := zlib.crc32(data)) not in seen:
                    seen.add(digest)
                    yield File(kind, path, data.decode(errors="replace"))


def translations(folder):
    """For each language in a folder of gettext catalogues, its programs' messages as one text."""
    for language in sorted(Path(folder).iterdir()):
        messages = []
        for path in sorted(language.glob("LC_MESSAGES/*.mo")):
            with path.open("rb") as file, suppress(OSError, ValueError, IndexError):
                if not path.name.startswith("iso"):
                    messages += GNUTranslations(file)._catalog.values()
        yield "\n\n".join(random.Random(1).sample(messages, min(len(messages), _MOST_MESSAGES)))
