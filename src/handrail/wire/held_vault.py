"""The placeholders for a call that continues turns which the provider holds."""

from handrail.content.vault import Vault
from handrail.errors import GuardError


def vault_to_continue(own: Vault | None, held: Vault | None) -> Vault:
    """`own` is the session's vault, and `held` the one in which the earlier turns were numbered."""
    if own is None or own.is_empty:
        # The provider has turns that we cannot see, whose numbers must not be issued again.
        return Vault.from_json(held.to_json()) if held else Vault.after_unknown_history()
    return own if held is None or held is own else _joined(own, held)


def _joined(own: Vault, held: Vault) -> Vault:
    ours, theirs = own.to_json(), held.to_json()
    typed = set(theirs.get("reserved", ()))
    # A placeholder that was typed stands for itself.
    meanings = {token: token for token in typed} | held.values
    if any(own.values.get(token, value) != value for token, value in meanings.items()):
        raise GuardError(
            "INVALID_ARGUMENTS",
            "The call continues a conversation whose placeholders "
            "mean something else in this session.",
            "Continue it in the session that began it, or as the first use of a new session.",
        )
    issued = {entry["token"] for entry in ours["entries"]}
    ours["entries"] += [entry for entry in theirs["entries"] if entry["token"] not in issued]
    if len(ours["entries"]) == len(issued) and theirs.get("floor", 0) <= ours.get("floor", 0):
        own.reserve(typed)
        return own
    ours["reserved"] = [*ours.get("reserved", ()), *typed]
    ours["floor"] = max(ours.get("floor", 0), theirs.get("floor", 0))
    return Vault.from_json({"salt": theirs.get("salt", "")} | ours)
