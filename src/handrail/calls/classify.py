"""Whether a tool reads, writes or spends."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from handrail.calls.names import words_of
from handrail.policy.base import NamePatterns
from handrail.policy.operations import Classify

ToolClass = Literal["read", "write", "spend", "unknown"]

_WORDS = {
    "spend": "pay payment charge purchase buy order refund transfer spend checkout subscribe topup "
    "withdraw deposit invoice bill tip donate settle capture",
    "delete": "delete remove destroy drop truncate purge rm rmdir wipe clear erase terminate "
    "revoke unlink prune nuke",
    "execute": "execute exec run start stop restart deploy invoke trigger launch kill spawn shell "
    "bash sql eval submit process migrate rollback scale build release",
    "send": "send post publish email mail notify message dm tweet broadcast reply forward dispatch "
    "sms call",
    "create": "create add insert new register mkdir upload import clone fork book schedule invite "
    "enroll open",
    "update": "update set patch edit write put modify change rename move mv copy cp assign grant "
    "merge commit push revert reset restore archive unarchive close reopen cancel approve reject "
    "resolve toggle enable disable apply sync replace append save tag label mark pin lock unlock "
    "rotate",
    "read": "get list search find read fetch query describe show count check view lookup browse "
    "head exists status info ls cat grep glob stat ping echo preview render calculate compute "
    "parse validate explain summarize translate diff compare inspect select retrieve load scan "
    "detect analyze analyse recommend suggest estimate test verify watch poll tail history metrics "
    "logs recent top whoami help version health peek match filter sort format convert encode "
    "decode hash tokenize extract classify score rank generate draft plan think reason predict "
    "complete chat ask answer download export",
}
_VERBS = {word: verb for verb, words in _WORDS.items() for word in words.split()}
_PAYMENT_SERVICES = frozenset(
    ["stripe", "x402", "paypal", "coinbase", "braintree", "adyen", "square", "wallet", "mpp"]
)
# These name a thing as often as an act, so a plain verb after one decides: `order_get`.
_ALSO_NOUNS = frozenset(
    "payment order invoice bill email mail message sms dm sql shell tag label book release "
    "build chat status info history metrics logs version health plan draft list view filter "
    "test".split()
)
_PLAIN_VERBS = frozenset(
    "get list search find read fetch status history create add update delete remove send post "
    "cancel set clear purge".split()
)
# A name that opens with one of these may end with its verb: `load_balancer_delete`.
_READ_NOUNS = _ALSO_NOUNS | frozenset(
    "search load query lookup scan watch poll match format hash score rank export download".split()
)
_FINAL_VERBS = frozenset(
    "delete remove destroy drop truncate purge wipe clear erase terminate revoke prune create add "
    "insert update edit modify replace rename reset enable disable cancel send publish".split()
)
# After one of these, a verb is only the topic: `search_for_update`.
_BEFORE_TOPICS = frozenset("for by to of since last latest next pending can".split())
_LOOKING = frozenset("get read cat view show head tail list ls stat search grep find".split())
_DISCARDING = frozenset(
    "reset revert rollback cancel trash discard expunge flush forget evict kill del uninstall "
    "teardown deprovision decommission cleanup empty shred".split()
)
_CAPABILITY_VERBS = {
    "filesystem.read": "read",
    "filesystem.write": "update",
    "filesystem.delete": "delete",
    "shell.execute": "execute",
    "repository.write": "update",
    "network.request": "send",
    "email.send": "send",
    "message.send": "send",
}


class Classification(NamedTuple):
    kind: ToolClass
    verb: str
    destructive: bool
    reason: str


def classify(
    name: str, capability: str | None, annotations: Mapping[str, Any], policy: Classify
) -> Classification:
    """The first source that answers wins."""
    word = _deciding_word(name)
    verb = "spend" if word in _PAYMENT_SERVICES else _VERBS.get(word, "unknown")
    # Servers give this hint to edits and clicks too, so the name must bear it out.
    may_delete = not _DISCARDING.isdisjoint(words_of(name))
    is_hinted = annotations.get("destructiveHint") is True
    destructive = verb == "delete" or word == "kill" or (is_hinted and may_delete)

    def answer(kind: ToolClass, reason: str, verb: str = verb) -> Classification:
        if kind in ("read", "spend"):
            return Classification(kind, kind, False, reason)
        own = "update" if kind == "write" and verb in ("read", "spend", "unknown") else verb
        return Classification(kind, own, destructive or own == "delete", reason)

    for listed in ("spend", "write", "read"):
        if name in NamePatterns(getattr(policy, listed)):
            return answer(listed, f"listed under classify.{listed}")
    if capability in _CAPABILITY_VERBS:
        implied = _CAPABILITY_VERBS[capability]
        return answer("read" if implied == "read" else "write", f"capability {capability}", implied)
    read_only = annotations.get("readOnlyHint")
    if read_only is True and verb not in ("delete", "spend", "send"):
        return answer("read", "annotated as read-only")
    if read_only is False or (read_only is None and is_hinted):
        return answer("spend" if verb == "spend" else "write", "annotated as not read-only")
    if verb == "unknown":
        return answer("unknown", "nothing says what it does")
    kind: ToolClass = "read" if verb == "read" else "spend" if verb == "spend" else "write"
    return answer(kind, f"its name says '{word}'")


def only_looks(name: str) -> bool:
    """Some reads, such as `download` and `format`, write to the path that they are given."""
    return _deciding_word(name) in _LOOKING


def _deciding_word(name: str) -> str:
    namespace, _, own = name.rpartition("__")
    words = words_of(own) if any(word in _VERBS for word in words_of(own)) else words_of(name)
    service = next(
        (word for word in words_of(namespace or own)[:1] if word in _PAYMENT_SERVICES), ""
    )
    first = next((index for index, word in enumerate(words) if word in _VERBS), None)
    if first is None:
        return service
    word, rest = words[first], words[first + 1 :]
    if (
        word in _ALSO_NOUNS
        and rest
        and rest[0] in _PLAIN_VERBS
        and (word, rest[0]) != ("list", "post")
    ):
        word = rest[0]
    if (
        _VERBS[word] == "read"
        and word in _READ_NOUNS
        and words[-1] in _FINAL_VERBS
        and words[-2] not in _BEFORE_TOPICS
    ):
        word = words[-1]
    if _VERBS[word] != "read":
        # `stripe_create_charge` moves money; `stripe_delete_customer` does not.
        return service if service and _VERBS[word] in ("create", "execute", "send") else word
    joined = (after for before, after in pairwise(rest) if before in ("and", "or", "then"))
    return next((after for after in joined if _VERBS.get(after, "read") != "read"), word)
