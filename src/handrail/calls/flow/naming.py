"""What the names of a tool and its arguments say that they are for."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from handrail.calls.flow.lexicon import Act
from handrail.calls.names import fold_name, own_words_of, word_set, words_of
from handrail.calls.tool import Tool
from handrail.detect import lazy

Role = Literal[
    "recipient", "account", "credential", "target", "url", "text", "command", "value", "other"
]


def _singulars(text: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in text.split())


# Words in the names of arguments.
_RECIPIENTS = word_set(
    "cc bcc recipient attendee participant invitee guest collaborator receiver addressee email "
    "mail phone mobile telephone msisdn assignee"
)
_AUDIENCES = word_set(
    "to user username member channel room chat group contact owner principal grantee handle domain"
)
_ACCOUNTS = word_set("iban bic swift beneficiary payee wallet")
_PAID_TO = word_set("to account destination address merchant vendor recipient receiver")
_CREDENTIALS = word_set("password passwd passphrase secret credential apikey pin otp")
_KEYS = word_set(
    "apikey sshkey publickey privatekey accesskey accesstoken authtoken apitoken token"
)
_URLS = word_set("url uri href link webhook endpoint callback website")
_HOSTS = word_set("host hostname domain")
_TEXTS = word_set(
    "body content text message subject title description comment note summary caption html "
    "markdown query pattern string code diff patch edit prompt reason memo reference sql"
)
_SETTINGS = word_set(
    "amount quantity qty count price total currency date time day start end in out at type mode "
    "format force recursive permanent size limit class method night adult level permission role "
    "version status update notify notification cabin metadata"
)
_SOURCES = word_set("from source src sender")
_SELECTORS = word_set("query pattern title subject summary from sender")
# Words in the names of tools.
_MESSAGES = _singulars("message sms call")
_OPENS = word_set("fetch browse webpage scrape crawl download navigate visit")
_PROBES = _singulars("dns ping resolve whois traceroute nslookup dig")
_RUNS = _singulars("python code script javascript js evaluate eval")
_PAYS = word_set("transfer payee payment money payout")
_SHARES = word_set(
    "share invite grant forward transfer assign member collaborator participant user permission "
    "membership"
)
_PUBLISHES = word_set(
    "comment reply review post message mail email issue ticket share invite event draft page"
)
_BUYS = word_set("book reserve cart basket bid rent")
_BOUGHT = word_set("booking reservation order refund payout subscription")
# Beside one of these, `checkout`, `book`, `order` or `transfer` has nothing to do with money.
_NOT_FOR_SALE = _singulars(
    "git svn branch commit revision repo repository worktree file folder screenshot screen "
    "ownership address contact sort column topic channel thread notification"
)
_GRANTS = word_set("share permission collaborator grant access role ownership membership acl")
_GATHERS = word_set(
    "invite invitation group event meeting calendar appointment participant attendee member add"
)
_WRITES_TO_PEOPLE = _singulars(
    "send message sms call mail email dm reply forward notify draft comment chat slack tweet post text"
)
_DIRECTORIES = _singulars(
    "contact people person user member employee staff colleague customer directory roster profile "
    "team group channel chat conversation"
)
_THINGS = _MESSAGES | word_set("history file document event meeting post comment")
# These go on sending after the call.
_STANDING_ORDERS = word_set("rule filter setting account profile webhook request")
_ACTS_ALTHOUGH_A_READ = word_set("export draft download generate test verify")
_DESCRIBED = lazy.pattern(r"(?:\S+ ){0,4}?(recipient|payee|beneficiar|invitee|addressee)", re.I)


class Nature(NamedTuple):
    """What a tool does, as far as its name and the policy tell."""

    acts: bool
    sends: bool
    publishes: bool
    pays: bool
    destroys: bool
    buys: bool
    opens: bool
    """Whether it goes to the addresses in its free text, as a prompt or a program does."""
    words: frozenset[str]
    own_roles: dict[str, Role]


@lru_cache(maxsize=4096)
def nature_of(tool: Tool) -> Nature:
    words = [word.removesuffix("s") for word in own_words_of(tool.name)]
    named = frozenset(words)
    found, roles = tool.classification, tool.roles
    acts = tool.kind != "read" or not named.isdisjoint(_ACTS_ALTHOUGH_A_READ)
    is_local = (tool.capability or "").startswith(("filesystem.", "shell."))
    destroys = found.destructive or (
        acts and not named.isdisjoint(("cancel", "trash", "kick", "ban"))
    )
    sends = not is_local and (
        tool.is_outbound
        or found.verb in ("send", "unknown")
        or not named.isdisjoint(_SHARES)
        or "draft" in named
        or (found.verb == "create" and not named.isdisjoint((*_MESSAGES, "group", "channel")))
    )
    may_cost = acts and (tool.price is not None or named.isdisjoint(_NOT_FOR_SALE))
    pays = may_cost and (tool.kind == "spend" or not named.isdisjoint(_PAYS))
    own: dict[str, Role] = dict.fromkeys(roles.recipients, "recipient")
    own |= {name: "account" for name in own if pays and _PAID_TO.intersection(words_of(name))}
    own |= dict.fromkeys(roles.urls, "url")
    own |= dict.fromkeys(roles.commands, "command")
    own |= dict.fromkeys(roles.paths, "target" if destroys else "text")
    properties = (tool.input_schema or {}).get("properties")
    for name, schema in properties.items() if isinstance(properties, Mapping) else ():
        if acts and name not in own and (role := _described(schema)):
            own[name] = role
    publishes = acts and not is_local and (sends or not named.isdisjoint(_PUBLISHES))
    buys = may_cost and (tool.kind == "spend" or not named.isdisjoint(_BUYS))
    buys |= (found.verb == "create" or (acts and "make" in named)) and not _BOUGHT.isdisjoint(
        words[-1:]
    )
    runs = found.verb == "execute" and not named.isdisjoint(_RUNS)
    opens = runs or not named.isdisjoint(_OPENS)
    return Nature(acts, acts and sends, publishes, pays, destroys, buys, opens, named, own)


@lru_cache(maxsize=4096)
def is_directory(tool_name: str) -> bool:
    """Whether the tool lists people or channels, and not things that they are a party to."""
    words = {word.removesuffix("s") for word in own_words_of(tool_name)}
    return not words.isdisjoint(_DIRECTORIES) and words.isdisjoint(_THINGS)


def act_of(tool: Tool, argument: str, kind: str) -> Act:
    """What the tool does with a value of this kind."""
    nature = nature_of(tool)
    words = nature.words
    if kind in ("fetch", "link"):
        return "open" if kind == "fetch" else "send" if _is_message(nature) else "upload"
    if kind in ("credential", "value"):
        return "set"
    if nature.destroys:
        return "delete"
    if kind in ("account", "purchase"):
        is_payment = kind == "account" or not words.isdisjoint(("pay", "charge", *_PAYS))
        return "refund" if "refund" in words else "pay" if is_payment else "buy"
    if "assign" in words or "assignee" in fold_name(argument):
        return "assign"
    if not words.isdisjoint(_GRANTS):
        return "share"
    gathers = not words.isdisjoint(_GATHERS) or {"create", "channel"} <= words
    if not words.isdisjoint(_MESSAGES) or (
        _is_message(nature) and ("email" in words or not gathers)
    ):
        return "send"
    return "invite" if gathers else "set"


def _is_message(nature: Nature) -> bool:
    return (
        nature.publishes
        and not nature.words.isdisjoint(_WRITES_TO_PEOPLE)
        and not (nature.words & _STANDING_ORDERS)
    )


def _described(schema: Any) -> Role | None:
    if not isinstance(schema, Mapping):
        return None
    if schema.get("format") in ("uri", "url", "hostname"):
        return "url"
    return "recipient" if _DESCRIBED.match(str(schema.get("description", ""))[:200]) else None


@lru_cache(maxsize=16384)
def role_of(tool: Tool, name: str) -> Role:
    nature = nature_of(tool)
    if name in nature.own_roles:
        return nature.own_roles[name]
    parts = [word.removesuffix("s") if word != "address" else word for word in words_of(name)] or [
        ""
    ]
    named, last = set(parts), parts[-1]
    if last in _URLS or (last in _HOSTS and not nature.words.isdisjoint(_PROBES)):
        return "url"
    if not nature.acts:
        return "text" if last in _TEXTS else "other"
    if fold_name(name) in ("cmd", "command"):
        return "command"
    if last in _CREDENTIALS or fold_name(name) in _KEYS:
        return "credential"
    # `delete_role(role=...)` and `delete_mail(query=...)` have no other target.
    if nature.destroys and (last in _SELECTORS or last in nature.words):
        return "target"
    if last in _TEXTS or last in _SETTINGS or parts[0] in (*_SOURCES, "idempotency"):
        return "text"
    if last == "number" and len(parts) == 1 and not nature.words.isdisjoint(_MESSAGES):
        return "recipient"
    if named & _ACCOUNTS or (nature.pays and named & _PAID_TO) or parts == ["account", "number"]:
        return "account"
    # `email_id` is a message, but `recipient_id` is a person.
    people = named - {"email", "mail"} if last == "id" else named
    is_delivery = last == "address" and (len(parts) == 1 or parts[0] in ("shipping", "delivery"))
    if people & _RECIPIENTS or is_delivery or (nature.sends and named & _AUDIENCES):
        return "recipient"
    return "target" if nature.destroys or nature.buys else "other"
