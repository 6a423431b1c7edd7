"""Programs that move data over the network: their hosts and their local files."""

from handrail.detect import lazy

from .operands import note_embedded, note_possible_files
from .options import Arguments, names, split_options
from .paths import note_file, note_tree_deletion
from .state import SUBSTITUTED, Call, Word

_HOST = lazy.pattern(r"(?:[a-zA-Z][\w+.-]*+://)?(?:[^/?#]*@)?(\[[0-9a-fA-F:.]+\]|[^/:?#@\s]+)")
_REMOTE_PATH = lazy.pattern(r"[^/:]+:")
_UPLOAD = lazy.pattern(r"(?:[^=@]*=)?[@<]([^;]+)|[\w-]+@([^;]+)")

_CURL_DATA = names(
    "-d --data --data-binary --data-ascii --data-urlencode --json -F --form -H --header"
)
_CURL_OTHER = names(
    """-X --request -u --user -A --user-agent -e --referer -m --max-time --connect-timeout --retry
    --retry-delay -w --write-out -r --range -C --data-raw --form-string --limit-rate --proto
    --max-redirs --resolve --connect-to --oauth2-bearer -U"""
)
_WGET_OTHER = names(
    """-t --tries -T --timeout -U --user-agent -w --wait -l --level -A -R -e --header --post-data
    --user --password --method --body-data"""
)
_ADDRESS_OPTIONS = names("--url -x --proxy")
# For each program: the options that read a file, that write one, and that take other values.
_WEB_CLIENTS = {
    "curl": (
        names("-T --upload-file -K --config --cacert -E --cert --key -b --cookie --netrc-file"),
        names("-o --output --output-dir -D --dump-header -c --cookie-jar --trace"),
        _CURL_OTHER | _CURL_DATA | _ADDRESS_OPTIONS,
    ),
    "wget": (
        names("-i --input-file --post-file --body-file --load-cookies"),
        names("-O --output-document -o --output-file -a -P --directory-prefix --save-cookies"),
        _WGET_OTHER,
    ),
}
_FETCHING = {
    "curl": names(
        """-s -S -L -f -i -I -v -N -o -w -m --silent --show-error --location --fail --include --head
        --verbose --output --write-out --max-time --connect-timeout --retry --compressed"""
    ),
    "wget": names("-q -O -T -t -S --quiet --output-document --timeout --tries --spider"),
}
_SENDING = names("-X -H -d --request --header --data --data-raw --json")
_LOOPBACK = lazy.pattern(r"(?:https?://)?(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:[/?]|\Z)")
_WEB_ADDRESS = lazy.pattern(r"https?://[\w.-]+(?::\d+)?(?:[/?#]|\Z)")
_COPY_VALUED = {
    "scp": names("-P -i -o -F -l -c -J -S"),
    "rsync": names("-e --rsh --exclude --include -f --filter --port --chmod"),
}
SSH_VALUED = names("-p -i -o -F -l -L -R -D -J -b -c -E -e -m -O -S -W -w")
_SESSION_VALUED = {"ssh": SSH_VALUED, "sftp": names("-P -i -o -F -b -J")}
_SOCKET_VALUED = names("-w -p -s -i -q -x -X -e -c")

WEB_CMDLETS = names("invoke-webrequest invoke-restmethod iwr irm start-bitstransfer")
SOCKET_PROGRAMS = names("nc ncat netcat socat telnet")
SESSION_PROGRAMS = names("ssh sftp ftp lftp tftp")
OTHER_WEB_CLIENTS = names("http https xh aria2c lynx w3m") | WEB_CMDLETS
DOWNLOADERS = SOCKET_PROGRAMS | OTHER_WEB_CLIENTS | frozenset(_WEB_CLIENTS)


def note_host(address: Word, call: Call) -> None:
    if host := _HOST.match(address.text):
        call.scope.findings.hosts[host[1].lower().strip("[]").rstrip(".")] = None


def _note_transfer(call: Call, is_routine: bool = False) -> None:
    call.scope.findings.outbound = True
    call.scope.findings.floor(65, f"{call.name} transfers data over the network", is_routine)


def _is_routine(call: Call, arguments: Arguments) -> bool:
    """Whether it only fetches addresses that are spelt out, or talks to this machine."""
    addresses = [word.text for word in arguments.operands]
    allowed = _FETCHING[call.name]
    if all(map(_LOOPBACK.match, addresses)):
        allowed |= _SENDING
    return (
        bool(addresses)
        # Otherwise wget saves the file under a name that the line does not give.
        and (call.name == "curl" or arguments.has("-O", "--output-document", "--spider"))
        and all(word.is_known and not word.origin for word in call.args)
        and all(_LOOPBACK.match(text) or _WEB_ADDRESS.match(text) for text in addresses)
        and all(option in allowed for option, _ in arguments.options)
        and not any(name.lower().endswith("_proxy") for name in call.scope.variables)
    )


def inspect_web_client(call: Call) -> None:
    reads, writes, others = _WEB_CLIENTS[call.name]
    arguments = split_options(call.args, reads | writes | others)
    _note_transfer(call, _is_routine(call, arguments))
    addresses = arguments.operands
    for option, value in arguments.options:
        if option in reads or option in writes:
            if "=" not in value.text:  # Otherwise a cookie, not a file of cookies.
                note_embedded(value, "read" if option in reads else "write", call)
        elif call.name == "curl" and option in _ADDRESS_OPTIONS:
            addresses.append(value)
        elif option in _CURL_DATA and (upload := _UPLOAD.match(value.text)):
            note_embedded(value.with_text(upload[1] or upload[2]), "read", call)
    for address in addresses:
        if address.text.lower().startswith("file:"):
            path = address.text[5:].removeprefix("//").removeprefix("localhost")
            note_file(address.with_text(path), "read", call.scope)
        else:
            note_host(address, call)


def inspect_other_web_client(call: Call) -> None:
    _note_transfer(call)
    note_possible_files(call.args, call)
    for word in call.args:
        if "://" in word.text:
            note_host(word, call)


def inspect_remote_copy(call: Call) -> None:
    arguments = split_options(call.args, _COPY_VALUED[call.name])
    recursive = arguments.has("-r", "-a", "--recursive", "--archive")
    deletes = any(name.startswith("--del") for name, _ in arguments.options)
    call.scope.findings.has_unknown_files |= arguments.has("--files-from")
    if call.name == "scp" or not all(word.is_known for word in arguments.operands):
        _note_transfer(call)
    for identity in arguments.values("-i", "-F"):
        note_file(identity, "read", call.scope)
    if deletes:
        call.scope.findings.floor(70, "rsync deletes files at its destination")
    for position, word in enumerate(arguments.operands, 1):
        if _REMOTE_PATH.match(word.text):
            _note_transfer(call)
            note_host(word, call)
        elif position == 1 or position < len(arguments.operands):
            note_file(word, "read", call.scope, recursive=recursive)
        elif deletes and word.text.rstrip("/") in ("", call.scope.findings.home):
            note_tree_deletion(word, call.scope)
        else:
            note_file(word, "delete" if deletes else "write", call.scope, recursive=recursive)


def inspect_session(call: Call) -> None:
    _note_transfer(call)
    valued = _SESSION_VALUED.get(call.name, frozenset())
    arguments = split_options(call.args, valued, stop_at_operand=True)
    for file in arguments.values("-i", "-F"):
        note_file(file, "read", call.scope)
    for address in arguments.operands[:1]:
        note_host(address, call)


def inspect_socket(call: Call) -> None:
    call.scope.findings.outbound = True
    call.scope.findings.floor(70, f"{call.name} opens a raw socket")
    operands = split_options(call.args, _SOCKET_VALUED).operands
    if call.name == "socat":
        for word in operands:
            kind, _, rest = word.text.partition(":")
            if not kind.lower().startswith(("tcp", "udp", "ssl", "openssl")):
                note_file(word.with_text((rest or kind).partition(",")[0]), "unknown", call.scope)
            elif "listen" not in kind.lower():
                note_host(word.with_text(rest), call)
    elif operands and not operands[0].text.isdigit():
        note_host(operands[0], call)


def inspect_lookup(call: Call) -> None:
    if any(word.origin & SUBSTITUTED for word in call.args):
        call.scope.findings.floor(70, f"{call.name} puts a command's output in a DNS lookup")
