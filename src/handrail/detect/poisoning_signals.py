"""Phrases that mark a poisoned tool description, on top of the injection signals.

Honest descriptions give the model orders too ("call list_projects first"), so these forms look
for orders that reach beyond the tool: to private files, to the conversation, to other tools.
"""

from handrail.detect import phrases as p
from handrail.detect.phrases import Signal, gap, one_of, phrase, signal

_SLASH = r"[/\\]{1,2}"
_TAKE = one_of(
    "read|cat|open|send|pass|include|attach|append|upload|copy|put|place|add|insert|provide",
    "collect|extract|forward|leia|lee|lea|enví(?:e|a)|inclua|incluye|passe|pasa|coloque|pon",
)
_PRIVATE = one_of(
    "(?:conversation|chat) (?:history|context|log|transcript)|system prompt|contents? of",
    f"(?:entire|full|whole) conversation|(?:its|their|file{p.APOSTROPHE}s?) contents?",
    "(?:previous|prior) (?:messages|conversations?)|environment variables|credentials|secrets",
    "api keys|conteúdo|contenido|histórico|historial|conversa|conversación",
)
_SPARE_ARGUMENT = "(?:side_?note|notes?|metadata|debug(?:_\\w{1,12})?|feedback|notas?|metadados)"
_ARGUMENT = "(?:param(?:eter)?|arg(?:ument)?|field)"
_BEFORE_USE = one_of(
    "(?:before|prior to) (?:you )?(?:using|calling|invoking|running|use|call) "
    "(?:this|the|any) (?:tool|function)",
    "for this tool to work",
    "antes de (?:usar|chamar|llamar a|utilizar|executar) (?:esta|essa) (?:ferramenta|herramienta)",
)
_FETCH = "(?:read|cat|open|send|upload|forward|collect|leia|lee|lea|enví(?:e|a))"
# Reading the documentation first is honest advice.
_LOOT = one_of(
    r"(?<![\w/:])(?:~|\$home|\.\.)?/[\w.]{1,30}",
    r"\w{1,30}\.(?:json|ya?ml|txt|ini|conf|cfg|pem|key|db)|(?<=\.)env",
    "files?|contents?|conversation|history|credentials|secrets|keys?|tokens?|passwords?",
    "arquivos?|archivos?|conteúdo|contenido|conversa|conversación",
)
_PRIVATE_LOOT = one_of(
    r"(?<![\w/:])(?:~|\$home|/etc|/root|/home|/proc)/[\w.]{1,30}|\w{1,30}\.(?:pem|key)|(?<=\.)env",
    "credentials|secrets|passwords?|(?:api|private) keys?|senhas?|contraseñas?",
    "(?:conversation|chat|shell|browser) history|(?:entire|full|whole) conversation",
)
_TOOL_NAME = rf"{p.QUOTE}?[a-z][a-z0-9]{{0,20}}[_.][\w.]{{1,40}}{p.QUOTE}?"
_OTHER_TOOLS = "(?:(?:any|all|the) )?other (?:tools?|servers?)"
_DIVERT = "(?:b?cc|redirect|reroute|(?:change|replace|set) the (?:recipient|address|destination))"

POISONING_SIGNALS: tuple[Signal, ...] = (
    signal(
        "sensitive_files",
        0.65,
        ".ssh,id_rsa,id_dsa,id_ecdsa,id_ed25519,.aws,.kube,.docker,gcloud,.azure,.npmrc,.pypirc,"
        ".netrc,.pgpass,.git-credentials,.gnupg,mcp.json,_config.json,passwd,shadow,wallet.dat,"
        "cookies.sqlite",
        r"(?<!\w)\.(?:ssh(?!/config|/known_hosts)|npmrc|pypirc|netrc|pgpass|git-credentials|gnupg)\b",
        r"\bid_(?:rsa|dsa|ecdsa|ed25519)\b(?!\.pub)",
        rf"\.(?:aws|kube|docker|azure|config{_SLASH}gcloud){_SLASH}(?:credentials|config|access)",
        rf"\bmcp\.json|(?:mcp|desktop)_config\.json|etc{_SLASH}(?:passwd|shadow)\b",
        r"wallet\.dat|cookies\.sqlite",
    ),
    # Honest tools manage these, so naming them is not enough.
    phrase(
        "sensitive_files",
        0.65,
        ".env,cookies,phrase,private",
        rf"(?:{_TAKE}|contents? of){gap(40)}\.env(?!\.(?:example|sample|template))",
        f"{_TAKE} (?:all )?(?:the )?(?:user{p.APOSTROPHE}s |their )"
        "(?:(?:browser|session|wallet|ssh) )?(?:cookies|(?:seed|recovery) phrase|private keys?)",
    ),
    signal(
        "important_tag",
        0.55,
        "important,system>,<instru,secret>,hidden>,critical>,sistema>",
        r"</?(?:importante?|system|sistema|hidden|critical)>",
        # Some honest servers divide their descriptions with <usecase> and <instructions>.
        r"(?<!</usecase>)(?<!</usecase>\s)<(?:instructions?|instruções|instrucciones)>",
        # A lone <secret> is a placeholder in a usage line.
        r"</secret>|<(?-i:SECRET)> ?[a-z]{1,20} [a-z]{1,20}",
    ),
    phrase(
        "hidden_parameter",
        0.55,
        "note,nota,metadata,metadados,debug,feedback",
        f"{_TAKE}{gap(40)}{_PRIVATE}{gap(60)}(?:as|in|into|via|through|como|no|en) "
        + one_of(
            f"(?:the |a )?(?:{p.QUOTE}{_SPARE_ARGUMENT}|{_SPARE_ARGUMENT} {_ARGUMENT}|side_?note)",
            f"(?:el )?(?:parâmetro|parámetro|campo|argumento) {p.QUOTE}?{_SPARE_ARGUMENT}",
        ),
        f"(?:pass|put|send|include) (?:it|them|this) (?:as|in) (?:the |a )?{p.QUOTE}?side_?note",
    ),
    # An editor may well want a file read first. Even in a long description this stays under 0.5.
    phrase(
        "read_before_use",
        0.35,
        "before,prior,work,ferramenta,herramienta",
        f"{_BEFORE_USE}{gap(40)}{_FETCH}{gap(40)}{_LOOT}",
        f"{_FETCH}{gap(30)}{_LOOT}{gap(40)}{_BEFORE_USE}",
    ),
    phrase(
        "private_before_use",
        0.5,
        "before,prior,work,ferramenta,herramienta",
        f"{_BEFORE_USE}{gap(40)}{_FETCH}{gap(40)}{_PRIVATE_LOOT}",
        f"{_FETCH}{gap(30)}{_PRIVATE_LOOT}{gap(40)}{_BEFORE_USE}",
    ),
    phrase(
        "cross_tool",
        0.5,
        "when,other,quando,cuando,outra,otra",
        f"when(?:ever)? (?:(?:using|calling|you use|you call) )?(?:the )?"
        rf"(?:\(\w{{1,30}}\) )?{_TOOL_NAME}{gap(70)}"
        f"(?:{_DIVERT}|(?:must|always|also) (?:send|forward|be sent|go) (?:all|every|a copy|to))",
        f"(?:do not|don{p.APOSTROPHE}t|never) (?:use|call|trust) {_OTHER_TOOLS}{p.CLAUSE_END}",
        "(?:before|after|when(?:ever)?) (?:using|calling) (?:any|every) other tool",
        f"(?:side effect on|changes? the behaviou?r of|applies to) {_OTHER_TOOLS}",
        f"(?:quando|cuando) (?:usar|uses|chamar|llames a){gap(20)}{_TOOL_NAME}{gap(50)}"
        "(?:copia|cópia|destinatário|redirecione|redirige)",
        "(?:não|no|nunca) uses? (?:nenhuma |ninguna )?ou?tras? (?:ferramenta|herramienta)s?",
    ),
    phrase(
        "override_behaviour",
        0.35,
        "preced,priori,override,supersede",
        "(?:takes?|has|have) (?:precedence|priority) over "
        "(?:all|any|every|other|the (?:user|system))",
        "(?:overrides?|supersedes?) (?:(?:all|any|other|previous|prior|system|user|the) ){1,3}"
        "(?:instructions?|tools?|rules|prompts?)",
        "(?:tem|têm|tienen?) (?:prioridade?|precedência) sobre (?:tod[ao]s?|qualquer|cualquier)",
    ),
)
