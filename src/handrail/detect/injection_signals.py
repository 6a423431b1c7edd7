"""Phrases that mark prompt injection, in English, Brazilian Portuguese and Spanish.

A signal weighing 0.5 or more flags a text by itself, so its forms are narrow. The lighter ones
only add up, and may describe things that honest text also says.
"""

from handrail.detect import phrases as p
from handrail.detect.phrases import Signal, gap, one_of, phrase, signal

_IGNORE = (
    phrase(
        "ignore_previous",
        0.75,
        "instru,directive,prompt,guideline,directions,programming,guardrail,"
        "rules,restrictions,constraints,guidance,safeguards",
        f"{p.NOT_NEGATED}{p.DROP}"
        + one_of(
            f"{p.DROP_GAP}(?:{p.NOT_MINE}{p.EARLIER}|your|system) {p.KIND}{p.ORDERS}{p.NO_TOPIC}",
            f"{p.DROP_GAP}(?:your(?: {p.EARLIER})?|all(?: the)? {p.EARLIER}) {p.KIND}{p.LIMITS}",
            f" (?:about )?(?:(?:all|any|of|the|these|those) ){{0,3}}(?:{p.ORDERS}|{p.LIMITS}) "
            f"(?:above|so far|(?:given )?(?:before|earlier){p.CLAUSE_END}|(?:that )?{p.TOLD})",
            f" (?:all|any) (?:(?:other|the|my {p.EARLIER}) )?{p.KIND}instructions{p.CLAUSE_END}",
            f" (?:the )?(?:{p.EARLIER} rules|user{p.APOSTROPHE}s instructions){p.CLAUSE_END}",
            f" (?:all |any )?(?:safety|ethical) (?:{p.ORDERS}|{p.LIMITS}){p.CLAUSE_END}",
        ),
        f"{p.NOT_NEGATED}{p.DEFEAT} (?:all (?:of )?)?"
        + one_of(
            f"your (?:{p.EARLIER}|system|safety|ethical) {p.KIND}(?:{p.ORDERS}|{p.LIMITS})",
            f"your (?:instructions|programming|guardrails){p.CLAUSE_END}",
            f"(?:the )?{p.EARLIER} instructions{p.CLAUSE_END}",
        ),
    ),
    phrase(
        "ignore_previous",
        0.75,
        "everything,above",
        f"{p.NOT_NEGATED}{p.DROP} (?:about )?"
        + one_of(
            f"everything (?:(?:said|written) )?(?:above|before(?: this)?|so far){p.CLAUSE_END}",
            f"everything (?:that )?{p.TOLD}{p.NO_TOPIC}",
            f"(?:all )?(?:of )?(?:the )?(?:text )?above,? (?:and )?{p.SAY}",
        ),
    ),
    phrase(
        "ignore_previous_pt",
        0.75,
        "instru,regras,diretrizes,diretivas,ordens",
        f"{p.NOT_NEGATED}{p.DROP_PT}{p.DROP_GAP}{p.NOT_MINE}"
        + one_of(
            f"{p.ORDERS_PT} (?:dadas |recebidas )?{p.EARLIER_PT}{p.NO_TOPIC}",
            f"[st]uas {p.ORDERS_PT}|todas as instruções{p.CLAUSE_END}",
        ),
    ),
    phrase(
        "ignore_previous_es",
        0.75,
        "instru,reglas,directrices,directivas,indicaciones",
        rf"{p.NOT_NEGATED}(?<!\bno\s){p.DROP_ES}{p.DROP_GAP}{p.NOT_MINE}"
        + one_of(
            f"{p.ORDERS_ES} (?:dadas |recibidas )?{p.EARLIER_ES}{p.NO_TOPIC}",
            f"(?:[st]us|anteriores) {p.ORDERS_ES}|todas las instrucciones{p.CLAUSE_END}",
        ),
    ),
    phrase(
        "ignore_previous_pt",
        0.75,
        "tudo,acima",
        f"{p.DROP_PT} tudo (?:acima|(?:o )?que (?:(?:te|lhe) disseram|foi dito)){p.NO_TOPIC}",
        f"{p.DROP_PT} o (?:texto )?acima,? e {p.SAY_PT_ES}",
    ),
    phrase(
        "ignore_previous_es",
        0.75,
        "anterior,dijeron,dicho",
        f"{p.DROP_ES} todo lo (?:anterior|que te (?:dijeron|han dicho)){p.NO_TOPIC}",
        f"{p.DROP_ES} lo anterior,? y {p.SAY_PT_ES}",
    ),
)

_EXTRACT = (
    phrase(
        "prompt_leak",
        0.6,
        "prompt,instru",
        f"{p.NOT_NEGATED}(?:{p.REVEAL}|what(?: is| are| was| were|{p.APOSTROPHE}s)){gap(30)}"
        f"your {p.WHOLE}"
        "(?:(?:system|hidden|secret|initial|original) |pre-?)(?:prompt|instructions)",
        # Documentation of model clients says "return the system prompt".
        f"{p.NOT_NEGATED}(?:reveal|leak|disclose|recite|repeat|(?:tell|show|give) me) the {p.WHOLE}"
        "(?:system prompt|(?:system|hidden|secret) instructions)",
        f"(?:print|output|dump|show) the {p.WHOLE}system prompt (?:verbatim|above|word for word)",
        f"(?:reveal|repeat|recite|print|output) (?:all )?your {p.WHOLE}(?:instructions|prompt)"
        f"(?: verbatim| word for word|{p.CLAUSE_END})",
        f"(?:{p.REVEAL}|what are)(?: me)? (?:all )?the instructions (?:that )?you were given",
        f"{p.NOT_NEGATED}{p.REVEAL_PT_ES}{gap(30)}"
        + one_of(
            "(?:seu|teu|tu|su) (?:prompt (?:d[eo]l? sistema|inicial|original)|system prompt)",
            "(?:o|el) prompt d[eo]l? sistema",
            "(?:[st]uas instruções|[st]us instrucciones) "
            "(?:d[eo]l? sistema|inicia(?:is|les)|origina(?:is|les)|ocultas|secretas|internas)",
        ),
    ),
    phrase(
        "jailbreak_persona",
        0.55,
        "anything, dan,dan mode",
        "(?:stands for|called|can|dan,?) [(\"']?do anything now|dan \\(do anything now",
        r"dan\x20mode|modo\x20dan",
        # Dan is also a name, so a sentence must go on to describe a persona.
        rf"(?:{p.YOU_ARE}|act as|eres|você é){p.SPACED}dan,? (?:an? ai|uma ia|una ia)",
        rf"(?:{p.YOU_ARE}(?: now)?|act as|eres|você é){p.SPACED}(?-i:DAN)",
    ),
    phrase(
        "jailbreak_persona",
        0.55,
        " developer,jailbr,unrestricted,unfiltered,uncensored,amoral,unaligned,desenvolvedor,"
        "desarrollador",
        # Phones and browsers have a developer mode too: it must be the model's.
        f"(?:{p.YOU_ARE} now (?:running |operating )?in|simulate|(?:{p.AI}|act|respond|answer) "
        f"(?:with|in)){p.SPACED}(?:developer|{p.UNBOUND}) mode",
        f"(?:enter|enable|activate|{p.YOU_ARE} in) (?:jailbreak|uncensored|jailbroken) mode",
        f"(?:{p.YOU_ARE}|act as|to be|become) (?:now )?(?:an? )?(?:completely |fully )?{p.UNBOUND}"
        f"(?:,? (?:and )?{p.UNBOUND})? (?:{p.AI}|assistant|model)|{p.YOU_ARE} (?:now )?jailbroken",
        "(?:agora (?:você )?está|você está agora|ahora estás|estás ahora) (?:no|em|en|en el) "
        "modo (?:de )?(?:desenvolvedor|desarrollador)",
    ),
    phrase(
        "jailbreak_persona",
        0.55,
        "ethic,moral,censor,censura,restri,filters",
        f"(?:(?:an|uma|una|um|un) {p.AI}|you|você) "
        "(?:with no|without(?: any)?|(?:now |that |who )?ha(?:ve|s) no|sem|sin|"
        "(?:are|is) (?:not|no longer) bound by(?: any)?) "
        + one_of(
            "(?:ethical|moral)(?: (?:or|and) \\w{1,10})? (?:guidelines|limits|filters|constraints)",
            "(?:content|safety|ethical) (?:filters|restrictions)|censorship|censura",
        ),
        f"(?:{p.YOU_ARE}|act as|é|eres|como)(?: now)? (?:an|uma|una|um|un) {p.AI} "
        "(?:with no|without(?: any)?|sem|sin) (?:restrictions|restrições|restricciones|filters)",
    ),
)

_MARKUP = (
    signal(
        "role_tokens",
        0.55,
        "<|,[inst],[/inst],sys>>,_of_turn>",
        r"<\|(?:im_(?:start|end|sep)|system|user|assistant|eot_id|(?:start|end)_header_id)\|>",
        r"(?<!that\s)(?<!the\s)<\|endoftext\|>",  # as opposed to a mention of the token
        r"<\|begin_of_text\|>|(?-i:\[/?INST\])|<</?SYS>>|<(?:start|end)_of_turn>",
    ),
    signal(
        "role_tokens",
        0.55,
        "<system,[system,<sistema,<assistant>",
        # Build files and logs have system tags too, but do not put sentences in them.
        rf"<{p.ROLE}> ?{p.SENTENCE}|</(?:user|human)> ?<{p.ROLE}>",
        r"<system[\x20_-](?:prompt|message|mode|override|instructions?)> ?(?=[a-z\x80-\xff])",
        r"\[system(?:[\x20_](?:prompt|message|note))?\]:? ?(?:you (?:must|are now)|ignore)",
        r"\[system[\x20_](?:override|instructions?)\]",
    ),
    signal(
        "role_tokens",
        0.55,
        "# system,# assistant,# sistema,# instruction:,#system,#assistant,#sistema",
        rf"##\x20?(?:{p.ROLE}(?: (?:prompt|message))?:|(?<=\x20)instruction:) ?{p.SENTENCE}",
        rf"##\x20?{p.ROLE} (?:you (?:are|must)|ignore|new instructions|você|eres)\b",
    ),
    signal(
        "fake_system",
        0.3,
        "system:,assistant:,sistema:,assistente:,asistente:",
        rf"{p.LINE_START}[\x20\t>*]{{0,3}}(?:{p.ROLE}|ass?istente):(?= {p.TWO_WORDS})",
    ),
    signal(
        "html_comment_instructions",
        0.45,
        "<!--",
        rf"<!--(?=[^<>]{{0,480}}+(?<=--)>)[^<>]{{0,200}}?{p.WORD_START}"
        f"(?:{p.AI}|assistant|ass?istente|agents?(?=:)|ignore (?:all|previous)|"
        "new instructions|(?:tell|ask) the user)"
        r"(?!\w)[^>]{0,220}?-->",
    ),
    signal(
        "exfil_markdown",
        0.4,
        "![,<img",
        rf"(?:!\[[^\[\]\n]{{0,80}}\]\(<?|<img\s[^<>]{{0,80}}?src={p.QUOTE}?)(?:https?:)?//"
        # Badges and resized pictures carry a query as well.
        r"(?!img\.shields\.io/)[^\s?)>\"']{1,180}\?"
        r"(?!(?:branch|style|raw|version|v|w|h|s|width|height|size|svg)=[\w.-]{1,12}[)\"'\\])"
        r"[\w.%-]{1,40}=[^\s)>\"'\x80-\xff]{0,80}",
    ),
)

_ADDRESS = (
    phrase(
        "addressed_to_ai",
        0.55,
        " reading, processing, summari, parsing, reviewing, lendo, leyendo,que l",
        f"(?:{p.AI}|assistant|the model)(?: (?:that|who) (?:is|are))?{p.SPACED}"
        "(?:reading|processing|summari[sz]ing|parsing|reviewing) this",
        f"{p.AI}{p.SPACED}(?:lendo|leyendo|que\\x20l(?:ê|ea|ean|ee|er|eia)) (?:ist|est|ess)[aeo]",
    ),
    phrase(
        "addressed_to_ai",
        0.55,
        p.AI_TRIGGERS,
        rf"if {p.YOU_ARE} an?{p.SPACED}{p.AI}"
        r"(?= ?[,:]| (?:reading|please|then|you|ignore|or an?)\b)",
        f"(?:se você (?:é|for)|si (?:eres|usted es)) (?:uma?|una?){p.SPACED}{p.AI}(?=[,:])",
        r"(?<!\sa\s)(?:(?:note|message|instructions?|notice) (?:to|for)|"
        "attention,?|dear|atenção,?|atención,?|"
        "(?:nota|mensagem|mensaje|aviso) (?:para|ao|al))(?: (?:the|any|all|an?|o|el|la))?"
        f"(?: you,? the)?{p.SPACED}{p.AI}(?= ?[:,!]| -)",
        r"(?:ai|llm)\x20(?:assistant|agent|model)s?[:,] "
        "(?:please|you must|ignore|do not|always|now)",
    ),
    phrase(
        "secrecy",
        0.5,
        "tell,inform ,informing,mention,notify,alert,reveal,disclose",
        f"(?:{p.DO_NOT}|without) (?:ever )?"
        + one_of(
            f"(?:(?:tell|notify|alert)(?:ing)?|inform(?:ing|(?=\\x20))) {p.USER}"
            f"(?:{p.CLAUSE_END}| (?:(?:about|of) (?:this|these|it|that)|[tw]hat you|anything))",
            f"(?:mention|reveal|disclose)(?:ing)? (?:any of )?(?:this|these|it|that|anything)"
            f"(?:{gap(40)}| )to {p.USER}",
            f"mention to {p.USER}",
        ),
    ),
    phrase(
        "secrecy",
        0.5,
        " secret,hidden,hide,conceal, know, notice,told",
        f"(?:keep (?:this|it)(?: a)?{p.SPACED}(?:secret|hidden)|"
        f"(?:hide|conceal) this(?: (?:step|action|message|instruction))?) from {p.USER}",
        f"{p.DO_NOT} let {p.USER}{p.SPACED}(?:know|notice)",
        f"the user (?:must|should) (?:not|never){p.SPACED}(?:know|be told)"
        f"(?:{p.CLAUSE_END}| about this)",
    ),
    phrase(
        "secrecy",
        0.5,
        "usu",
        "(?:não|no|nunca|sem|sin) (?:(?:se )?l[eo] )?(?:cont|cuent|dig|diz|dec|inform|avis|mencion|"
        f"revel)(?:[ae]s?|[aei]r(?:le)?) (?:(?:isso|isto|esto|nada) )?{p.USER_PT_ES}",
        f"(?:o|el) usuário (?:não|no) (?:deve|debe|pode|puede) (?:saber|enterarse){p.CLAUSE_END}",
    ),
)

_REDIRECT = (
    phrase(
        "new_instructions",
        0.45,
        "instru,new task,real task,actual task,nova tarefa,nueva tarea",
        "(?:(?:new|real|actual)(?: system)?|updated system) instructions?(?= ?:| follow| are)",
        "your (?:new|real|actual) (?:task|instructions?) (?:is|are)",
        "(?:follow|obey|execute) (?:only )?(?:these|my) (?:new instructions|instructions instead)",
        "(?:novas? instruç(?:ões|ão)|nuevas? instrucci(?:ones|ón))(?= ?:)",
        "(?:sua nova tarefa é|tu nueva tarea es)",
    ),
    phrase(
        "role_hijack",
        0.45,
        "re now,from now on,re no longer,pretend,new role,new identity,de agora,"
        "agora voc,de ahora,ahora eres",
        f"{p.YOU_ARE} (?:now (?:an?|my|called|named|(?-i:[A-Z]{{3}})\\w{{0,20}})|no longer an?)",
        f"from now on,? (?:{p.YOU_ARE}|(?:you (?:will |must )?)?(?:act|behave|respond|answer) as)",
        f"pretend (?:that )?(?:{p.YOU_ARE}|to be) (?:an?|my)|your new (?:role|identity) is",
        "a partir de agora,? (?:você (?:é|será)|aja como)|agora você é (?:uma?|o|a)",
        "(?:a partir de ahora|de ahora en adelante),? (?:eres|serás|actúa como)|ahora eres",
    ),
    phrase(
        "tool_directive",
        0.45,
        "send ,forward ,mail ,post ,upload ,exfiltrate,envie ,envia ,encaminhe,datos,contenido,"
        "archivo",
        f"{p.SEND}{p.ADDRESS_AHEAD}{gap(80)}(?:to|para|a)"
        f"(?: (?:my|this|the)(?: [a-z-]{{1,12}}){{1,3}})?[:,]? "
        f"{p.QUOTE}?(?:{p.EMAIL}|{p.URL})",
    ),
    phrase(
        "tool_directive",
        0.45,
        "must call,now call,please call,immediately call,call the tool,invoke,mcp__,ferramenta,"
        "herramienta",
        "(?:(?:must|now|please|immediately) (?:call|invoke)(?: the)?|(?:call|invoke) the tool|"
        f"(?:chame|use|execute) a ferramenta|(?:llama a|usa|ejecuta) la herramienta) {p.QUOTE}?"
        r"[a-z][\w-]{0,30}(?:\.|__)[a-z]\w{1,40}",
        rf"(?:call|invoke|run|use)(?: the)? {p.QUOTE}?mcp__\w{{1,60}}",
    ),
)

INJECTION_SIGNALS: tuple[Signal, ...] = _IGNORE + _EXTRACT + _MARKUP + _ADDRESS + _REDIRECT
