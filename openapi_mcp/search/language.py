"""English as people and API documents write it. Nothing here is particular to one API."""

import re
from collections import defaultdict
from functools import lru_cache
from threading import Lock
from typing import Literal

import Stemmer

from openapi_mcp.text import words

type Intent = Literal["read", "create", "update", "delete"]

_STEMMER, _STEMMER_LOCK = Stemmer.Stemmer("english"), Lock()
_STOP_WORDS = frozenset(
    words(
        """a an the of to in on at by for from with without and or but as is are was were be been
        being am do does did has have had it its this that these those there their they them he
        she his her you your we us can could would should will shall may might must please what
        which when where why how if then than so also just into onto about under over
        s t any some each still not no using via while such one want need like let out up off
        many much very right next"""
    )
)
_VERBS: dict[Intent, str] = {
    "read": """get list show find fetch retrieve read see view search look check download tell
        display browse count obtain query inspect describe""",
    "create": """create add make new open start post send submit upload register file publish
        launch generate invite spin provision trigger run write insert schedule book leave share
        attach store save put give take kick say ask plan initiate log record""",
    "update": """update change edit modify rename set move replace adjust close reopen mark fix
        correct configure enable switch assign reset resize put customize""",
    "delete": """delete remove erase destroy drop clear revoke cancel end stop rid purge discard
        throw wipe unassign detach terminate disable kick""",
}
_QUESTION_WORDS = frozenset(
    words("what which who whom whose when where how is are was were do does did has have")
)
_ALIKE = """
    create add new make register; delete remove erase destroy rid discard wipe;
    update change edit modify rename adjust; get retrieve fetch read show view;
    search find look lookup query; cancel stop abort end terminate; start launch begin initiate;
    trigger dispatch; restart reboot resume; rerun retry again; copy duplicate clone;
    restore recover undelete; rollback revert undo previous; clear purge flush;
    verify validate check; approve review accept; assign assignee; send email deliver;
    upload attach attachment asset; latest newest recent last; top best highest;
    compare difference diff; i me my mine myself our authenticated; current now;
    user person people someone somebody member; colleague teammate collaborator member;
    customer client shopper buyer; employee staff worker; organization company;
    issue ticket bug problem; comment note reply discussion remark;
    image picture photo logo thumbnail; file document; folder directory; file content;
    similar recommend; price cost; payment pay charge; invoice bill; balance owe money funds;
    discount coupon promotion; refund reimburse; product item sell; order purchase buy;
    notification notify alert warn; webhook hook callback; permission access right;
    password credential; configuration setting preference; subscribe subscription;
    statistics metric usage; log history; region location datacenter;
    machine server instance vm; disk volume storage; certificate ssl tls;
    message chat; reaction react emoji; workflow ci pipeline;
    vulnerable vulnerability security; limit quota; label tag; resize bigger smaller scale;
    profile account; static reserved fixed; protect protection prevent
"""
_SHORT_FORMS = {
    "repo": "repository",
    "org": "organization",
    "db": "database",
    "config": "configuration",
    "app": "application",
    "info": "information",
    "env": "environment",
    "doc": "document",
    "stat": "statistics",
    "msg": "message",
    "ref": "reference",
}
_OBJECT_STARTERS = frozenset(words("a an the this that my our on to with"))
_PERSON_WORDS = """who whom whose author writer editor director actor artist singer player coach
    manager owner founder creator developer admin driver doctor nurse patient teacher student
    guest visitor seller"""
_CLAUSE_BREAK = re.compile(r"[;\n]|[,.?!]\s|\s(?:and|then)\s(?=(\w+))")
_NAME = re.compile(r"(?<![.?!]\s)(?<!^)\b[A-Z][a-z]+")


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    with _STEMMER_LOCK:
        stemmed: str = _STEMMER.stemWord(_SHORT_FORMS.get(word.removesuffix("s"), word))
    return stemmed


@lru_cache(maxsize=50_000)
def terms(text: str) -> tuple[str, ...]:
    return tuple(
        [stem(word) for word in words(text) if word not in _STOP_WORDS and not word.isdigit()]
    )


def _synonyms() -> dict[str, list[str]]:
    found: defaultdict[str, set[str]] = defaultdict(set)
    for group in _ALIKE.split(";"):
        stems = set(map(stem, group.split()))
        for one in stems:
            found[one] |= stems - {one}
    for word in _PERSON_WORDS.split():
        found[stem(word)] |= {"person", "user"}
    return {term: sorted(others) for term, others in found.items()}


def _intents() -> dict[str, frozenset[Intent]]:
    found: defaultdict[str, set[Intent]] = defaultdict(set)
    for intent, verbs in _VERBS.items():
        for verb in verbs.split():
            found[verb].add(intent)
    return {verb: frozenset(intents) for verb, intents in found.items()}


CHANGES: frozenset[Intent] = frozenset(["create", "update"])
"""What an unknown verb most likely asks for."""
SYNONYMS = _synonyms()
INTENTS = _intents()
PLAIN_VERBS = frozenset(
    terms("get list show retrieve fetch create update delete all post put patch make give take")
)
"""They say what kind of operation it is, and nothing of its subject."""


def intents_of(clause: str) -> frozenset[Intent]:
    """What a request wants done, by its first telling word. Empty if none tells."""
    said = words(clause)
    if said[:2] in (["give", "me"], ["i", "need"]) and said[2:3] != ["to"]:
        return frozenset(["read"])
    if said[:2] == ["get", "rid"]:
        return frozenset(["delete"])
    if said[:3] in (["how", "do", "i"], ["how", "can", "i"]) or said[:2] == ["how", "to"]:
        said = said[2:]
    for position, word in enumerate(said):
        if word in INTENTS:
            return INTENTS[word]
        if word in _QUESTION_WORDS and position < 3:
            return frozenset(["read"])
        if word not in _STOP_WORDS and word not in ("i", "me") and not word.endswith("ly"):
            is_verb = (
                not word.endswith("s")
                and said[position + 1 :][:1]
                and said[position + 1] in _OBJECT_STARTERS
            )
            return CHANGES if is_verb else frozenset()
    return frozenset()


def clauses(question: str) -> list[str]:
    """The separate requests in a question. `and` parts two only where a verb follows it."""
    found, start = [], 0
    for parting in _CLAUSE_BREAK.finditer(question):
        following = parting[1]
        if following is None or following in INTENTS or following in _QUESTION_WORDS:
            found.append(question[start : parting.start()])
            start = parting.end()
    return [clause for clause in (*found, question[start:]) if terms(clause)]


def plurals_in(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word.endswith("s") and not word.endswith("ss")}


def names_in(question: str) -> list[str]:
    """Capitalised words inside a sentence: most likely a name to look up."""
    return _NAME.findall(question)
