"""From one event's JSON to its answer."""

import json
import os
from pathlib import Path
from shlex import quote
from stat import S_IWOTH

from handrail.content.vault import ONE_WAY, Vault
from handrail.detect import cache
from handrail.engine.conversation import Conversation
from handrail.engine.outcomes import Asker
from handrail.errors import ApprovalPending, GuardError, unreadable
from handrail.guard.guard import Guard
from handrail.integrations.hook.coding_tools import CodingCall, calls_of, split_prompt
from handrail.integrations.hook.dialects import DIALECTS, Dialect, Event, Reply
from handrail.integrations.hook.process import POLICY_NAMES
from handrail.policy import Policy, load_policy
from handrail.policy.loader import STARTERS
from handrail.steps import Steps, run


def answer(agent: str, data: bytes, policy_file: str | None) -> str:
    try:
        payload = json.loads(data)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise unreadable("The hook's input is not a JSON object.", "Run it from an agent's hooks.")
    # Cursor also runs the hooks in Claude Code's settings, with its own events.
    agent = "cursor" if "cursor_version" in payload else agent
    dialect = DIALECTS[agent]
    event = dialect.read(payload)
    if event is None:
        return "{}"
    # A relative --policy counts from where the agent was started.
    named = policy_file and os.path.join(event.root, os.path.expanduser(policy_file))
    event = event._replace(root=str(_project(Path(event.root))))
    policy = _policy(Path(event.root), named)
    with cache.kept_in(policy.path(policy.state.dir)):
        engine = Guard(policy, context={"working_directory": event.root}).engine
        judge = Judge(engine.conversation(agent, event.session), dialect, event, policy)
        return json.dumps(run(judge.reply()))


def _project(start: Path) -> Path:
    """The nearest folder with a policy or a repository, since agents get started in subfolders."""
    home = os.path.realpath(os.path.expanduser("~"))
    for folder in (start, *start.parents[:-1]) if start.is_dir() else ():
        # Others can plant a policy in a shared folder, and a home folder is no project.
        status = folder.stat()
        if (
            os.path.realpath(folder) == home
            or status.st_uid != os.getuid()
            or status.st_mode & S_IWOTH
        ):
            break
        if any(os.path.lexists(folder / name) for name in (*POLICY_NAMES, ".git")):
            return folder
    return start


def _policy(root: Path, named: str | None) -> Policy:
    files = (root / name for name in POLICY_NAMES if os.path.lexists(root / name))
    file = Path(named) if named else next(files, None)
    # Only the policy can say where its state is, so its own text is cached in the usual place.
    usual = (file.parent if file else root) / ".handrail"
    with cache.kept_in(usual if usual.is_dir() else None):
        policy = load_policy(file or STARTERS / "coding.yaml")
    # The starter acts as if it lay in the project, where its state belongs.
    return policy if file else policy.located(root / POLICY_NAMES[0], policy.hash)


class Judge:
    """Answers one event. With an `asker`, a call that needs approval is put to that person."""

    def __init__(
        self,
        conversation: Conversation,
        dialect: Dialect,
        event: Event,
        policy: Policy,
        asker: Asker | None = None,
    ) -> None:
        self._conversation, self._dialect, self._event = conversation, dialect, event
        self._policy, self._asker = policy, asker

    def reply(self) -> Steps[Reply]:
        phases = {"prompt": self._prompt, "before": self._before, "after": self._after}
        return (yield from phases[self._event.phase]()) or self._dialect.no_objection(self._event)

    def _calls(self) -> list[CodingCall]:
        event = self._event
        has_moved = os.path.realpath(event.directory) != os.path.realpath(event.root)
        directory = event.directory if has_moved else None
        return calls_of(self._policy, event.tool, event.arguments, directory)

    def _prompt(self) -> Steps[Reply | None]:
        prompt = self._event.content
        result = yield from self._conversation.scan(prompt, source="user", vault=Vault())
        if error := result.verdict.error():
            return self._dialect.refuse_prompt(f"Handrail: {error}")
        if result.text.count(f"[{ONE_WAY}") > prompt.count(f"[{ONE_WAY}"):
            return self._dialect.refuse_prompt(
                "Handrail: this prompt holds a secret, and a hook cannot hide it from the model. "
                "Send it again without the secret."
            )
        own, carried = split_prompt(prompt)
        if carried:
            shown = (yield from self._conversation.review("read_attachment", {}, carried)).value
            if shown != carried:
                return self._dialect.refuse_prompt(f"Handrail: {shown}")
        yield from self._conversation.trust(own)
        return None

    def _before(self) -> Steps[Reply | None]:
        dialect, event = self._dialect, self._event
        reasons, was_asked, arguments = list[str](), False, event.arguments
        for call in self._calls():
            result = yield from self._conversation.permit(
                call.tool,
                call.arguments,
                upstream=call.upstream,
                host_asks=dialect.can_ask(event),
                can_edit=dialect.can_edit,
            ).run(self._asker)
            if result.error:
                return self._refusal(result.error, result.pending)
            if not result.may_run:
                reason = "this is a dry run, so the call was recorded and not made."
                return dialect.decide(event, "deny", f"Handrail: {reason}")
            if (result.with_markers or result.value) != call.arguments:
                # A placeholder in a command or a source file would do damage.
                reason = "a content rule hides part of these arguments. Call again without it."
                return dialect.decide(event, "deny", f"Handrail: {reason}")
            if result.with_markers:
                # The other arguments may have been reworded for judging.
                own = result.value.items()
                arguments = arguments | {k: v for k, v in own if v != call.arguments[k]}
            if dialect.can_ask(event) and result.decision.effect == "ask":
                reasons += result.decision.reasons
            was_asked |= bool(self._asker and result.entry.get("approved_by") == self._asker.by)
        reply = None
        if was_asked:
            # The person has answered, and is not asked again by the agent.
            reply = dialect.decide(event, "allow", "Handrail: approved.")
        elif reasons:
            reply = dialect.decide(event, "ask", " ".join(["Handrail:", *reasons]))
        if arguments is event.arguments:
            return reply
        return dialect.replace_input(event, arguments, reply or {})

    def _refusal(self, error: GuardError, pending: ApprovalPending | None) -> Reply:
        for_user = ""
        if pending:
            file = self._policy.file
            where = f" --policy {quote(str(file))}" if file and file.exists() else ""
            for_user = f"To allow it, run: handrail approve {pending.request_id}{where}"
        return self._dialect.decide(self._event, "deny", f"Handrail: {error}", for_user)

    def _after(self) -> Steps[Reply | None]:
        shown = content = self._event.content
        for call in self._calls():
            review = self._conversation.review(
                call.tool, call.arguments, shown, upstream=call.upstream
            )
            shown = (yield from review).value
        return None if shown == content else self._dialect.replace_output(self._event, shown)
