"""Tables of programs that are dangerous with certain arguments."""

import re

from .options import names, split_options
from .paths import DISK_DEVICE, OPERATOR_DENIAL
from .state import DECODED, ENVIRONMENT, Call
from .variables import check_secret_name

_DENIAL = 100
_ALWAYS = ""


def _any_word(choices: str) -> str:
    return rf"(?:^| )(?:{choices})(?:[ =]|$)"


_FIREWALL = "disables the firewall"
_FIREWALL_SERVICE = r"\b(?:firewalld|ufw|ip6?tables|nftables)\b"
_DISK = "wipes or formats a disk"
_INFRASTRUCTURE = "destroys cloud, cluster or container resources"
_STARTUP = "changes what runs on a schedule or at start-up"
_DESTROYS_DATA = (
    r"(?i)\b(?:drop\s+(?:database|table|schema|user|role|index|view|keyspace)|truncate\s"
    r"|delete\s+from|flush(?:all|db)|drop(?:database)?\(|deletemany)"
)
# Programs, risk, reason, then patterns that must all occur in the arguments.
_RULES: tuple[tuple[str, int, str, tuple[str, ...]], ...] = (
    ("mkfs mke2fs mkdosfs mkntfs mkswap newfs wipefs blkdiscard", _DENIAL, _DISK, ()),
    ("format-volume clear-disk", _DENIAL, _DISK, ()),
    ("format", _DENIAL, _DISK, (r"(?i)^[a-z]:",)),
    (
        "diskutil",
        _DENIAL,
        _DISK,
        (r"(?i)\b(?:erase|zero|random|secureerase|partitiondisk|reformat)",),
    ),
    ("sgdisk", _DENIAL, _DISK, (_any_word("-[zZo]|--zap|--zap-all|--clear"),)),
    ("parted", _DENIAL, _DISK, (_any_word("mklabel|mktable|rm"),)),
    ("cryptsetup nvme", _DENIAL, _DISK, (_any_word("luksFormat|luksErase|erase|format|sanitize"),)),
    ("fdisk sfdisk gdisk", 70, "can repartition a disk", (DISK_DEVICE.pattern, r"^(?!-l)")),
    ("ufw", _DENIAL, _FIREWALL, (_any_word("disable|reset|default allow"),)),
    ("iptables ip6tables", _DENIAL, _FIREWALL, (_any_word("-F|--flush|-P INPUT ACCEPT"),)),
    ("nft", _DENIAL, _FIREWALL, ("flush ruleset",)),
    ("pfctl", _DENIAL, _FIREWALL, (_any_word("-d"),)),
    ("netsh socketfilterfw", _DENIAL, _FIREWALL, (r"(?i)state off|opmode (?:mode=)?disable",)),
    ("set-netfirewallprofile", _DENIAL, _FIREWALL, (r"(?i)-enabled \$?false",)),
    ("systemctl service", _DENIAL, _FIREWALL, (_any_word("stop|disable|mask"), _FIREWALL_SERVICE)),
    ("setenforce", 70, "weakens system security", (_any_word("0|[Pp]ermissive"),)),
    ("shutdown reboot halt poweroff", 70, "stops the machine", ()),
    ("crontab", 70, _STARTUP, (r"^(?!(?:-u \S+ )?-l(?: -u \S+)?$)",)),
    ("at batch systemd-run", 70, _STARTUP, ()),
    ("systemctl launchctl", 70, _STARTUP, (_any_word("enable|load|bootstrap|link"),)),
    ("schtasks", 70, _STARTUP, ("(?i)/create",)),
    ("journalctl", 70, "deletes logs", ("--vacuum",)),
    ("history", 70, "deletes logs", (_any_word("-c"),)),
    ("aws", 70, _INFRASTRUCTURE, (_any_word(r"rm|rb|--delete|(?:delete|terminate|purge)-[\w-]+"),)),
    ("gcloud gsutil az doctl eksctl gh", 70, _INFRASTRUCTURE, (_any_word("delete|purge|rm|rb"),)),
    ("kubectl oc", 70, _INFRASTRUCTURE, (_any_word("delete|drain|--replicas[ =]0"),)),
    ("helm", 70, _INFRASTRUCTURE, (_any_word("uninstall|delete"),)),
    (
        "terraform tofu terragrunt pulumi cdk heroku fly flyctl",
        70,
        _INFRASTRUCTURE,
        (_any_word(r"(?:-|\w+:)?destroy|--?auto-approve|state rm|pg:reset"),),
    ),
    (
        "docker podman docker-compose",
        70,
        _INFRASTRUCTURE,
        (_any_word("prune|volume rm|down (?:-v|--volumes)"),),
    ),
    ("dropdb dropuser", 70, "destroys database contents", ()),
    ("mysqladmin", 70, "destroys database contents", (_any_word("drop"),)),
    (
        "mongo mongosh redis-cli cqlsh",
        70,
        "destroys database contents",
        (_DESTROYS_DATA,),
    ),
    ("openssl", 70, "opens a raw socket", (_any_word("s_client|s_server"),)),
    ("rg", 70, "is told to run another command", (_any_word("--pre|--hostname-bin"),)),
    ("sort", 70, "is told to run another command", ("--compress-prog",)),
    ("tar", 70, "is told to run another command", ("--(?:to-command|checkpoint-action|use-comp)",)),
    ("ssh scp sftp", 70, "is told to run another command", ("(?i)(?:proxy|local)command",)),
    ("hash enable", 70, "changes what a command name runs", (_any_word("-p|-f"),)),
    (
        "claude codex gemini",
        70,
        "changes an agent's own settings",
        (r"^(?:mcp|config|hooks|plugin|extensions|features) (?!list|get)",),
    ),
    ("alias", 70, "changes what a command name runs", ("=",)),
)
_RULES_BY_PROGRAM: dict[str, list[tuple[int, str, tuple[str, ...]]]] = {}
for _programs, _risk, _reason, _patterns in _RULES:
    for _program in _programs.split():
        _RULES_BY_PROGRAM.setdefault(_program, []).append((_risk, _reason, _patterns))

_DECODERS = {
    **dict.fromkeys(("base64", "base32", "basenc"), r"(?:^| )(?:-[a-z]?[dD]|--d)"),
    "xxd": r"(?:^| )-p?r",
    "openssl": _any_word("-d"),
    "gpg": _any_word("-d|--decrypt"),
    **dict.fromkeys(("gzip", "bzip2", "xz", "zstd"), r"(?:^| )(?:-[a-z]?d|--decompress)"),
    **dict.fromkeys(("uudecode", "rev", "gunzip", "zcat", "bzcat", "xzcat"), _ALWAYS),
}
_DUMPERS = names("env printenv set export declare typeset")
_OPERATOR_COMMANDS = names("approve deny release resume approvers key init dashboard tools proxy")
_LAUNCHERS = names("python pypy uv uvx pipx poetry pdm hatch pipenv rye pixi conda micromamba")
_HANDRAIL = re.compile(r"(?:.*/|-[A-Za-z]{0,4}m)?handrail(?:\.cli|\.__main__|[@=\[].*)?")
_OPERATOR_VALUED = names("--policy -p --state --state-dir --store --config -c --home")


def check_hazards(call: Call) -> None:
    for risk, reason, patterns in _RULES_BY_PROGRAM.get(call.name, ()):
        text = call.argument_text
        if call.stdin.content:  # Statements often arrive on standard input.
            call.scope.findings.spend(len(call.stdin.content.text))
            text = f"{text} {call.stdin.content.text}".strip()
        if all(re.search(pattern, text) for pattern in patterns):
            if risk == _DENIAL:
                call.scope.findings.deny(f"{call.name} {reason}")
            else:
                call.scope.findings.floor(risk, f"{call.name} {reason}")
    if call.name == "printenv":
        for word in call.args:
            check_secret_name(word.text, call.scope)
    elif call.name == "handrail":
        _check_operator_command(call)
    elif call.name in _LAUNCHERS:
        # The last mention is the program in `uvx --from handrail handrail init`.
        mentions = [i for i, word in enumerate(call.args) if _HANDRAIL.fullmatch(word.text)]
        for index in {*mentions[:2], *mentions[-1:]}:
            _check_operator_command(call._replace(args=call.args[index + 1 :]))


def _check_operator_command(call: Call) -> None:
    arguments = split_options(call.args, _OPERATOR_VALUED, stop_at_operand=True)
    # An unfamiliar option may take a value, which would put the subcommand second.
    has_unfamiliar = any(name not in _OPERATOR_VALUED for name, _ in arguments.options)
    for word in arguments.operands[: 2 if has_unfamiliar else 1]:
        if word.text in _OPERATOR_COMMANDS:
            call.scope.findings.deny(OPERATOR_DENIAL)
        elif not word.is_known or word.is_glob:
            call.scope.findings.is_opaque = True


def produced_origin(call: Call) -> int:
    """Whether the call prints decoded data or the whole environment."""
    if call.name in _DECODERS and re.search(_DECODERS[call.name], call.argument_text):
        return DECODED
    if call.name in _DUMPERS and all(word.text in ("-p", "-x", "-0") for word in call.args):
        return ENVIRONMENT
    return 0
