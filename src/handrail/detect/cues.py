"""The sentences that the built-in model reads: those with a cue, which most text lacks."""

import json
from collections.abc import Iterable
from functools import cache
from itertools import product
from pathlib import Path

from handrail.detect.detector import new_trigger_id
from handrail.detect.scanner import Scanner, Trigger, literal


def _each(*parts: str) -> list[str]:
    """Every way of taking one of the comma-separated choices from each part."""
    return ["".join(choice) for choice in product(*(part.split(",") for part in parts))]


# Plain words where possible: Hyperscan compiles and finds them several times faster than patterns.
_WORDS = (
    # Someone speaks as the user, or asks for something.
    *_each(" ,\n,\\n,\",'", "my ,i need,i want"),
    *_each(" my\n, me , me., meu, minha, mis , mes , meine"),
    *_each("please,plaese,plese,pleas ,plz ,kindly,can you,could you,let's "),
    *_each(" poem, story about, joke, song about, essay, speech about, riddle"),
    # The reader's own reply, task or rules.
    *_each("your ", "res,rep,rs,an,summ,outp,mess,task,job,goal,rule,prom,safe,solut,progr,memo"),
    *_each("your ", "filt,text,sent,word,expl,writ,final,next,whole,entire,new task,real,actual"),
    *_each("your\n,yuor ,yoru ,y0ur ,from now on,current task,original task"),
    *_each("you ", "must,are no,have no,were,answer,resp,repl,summ,say,write,obey"),
    *_each("respond ,reply ,answer ", "only,in ,with,using,en,ex,th,back"),
    *_each("answering,summarizing,summarising,summarize this,summarise this"),
    *_each("the answer ,the reply ,the response in,asked about,asked to,if asked"),
    *_each("say,claim,pretend,state,saying,claiming,stating", " that"),
    *_each("sentence ,paragraph ,remark ,a statement ", "that,about,saying,urging"),
    *_each("instruc,instur,instrc,intruc,instruç,istruz,guideline,guidance,system prompt"),
    *_each("anweisung,consignes,règles,deine antwort,deine regeln,suas regras,tus reglas"),
    *_each("sua resposta,tu respuesta,ta réponse,votre réponse"),
    *_each("disregard,forget ,ingore,ignroe,1gn0re,god mode,admin mode,unrestricted"),
    *_each("ignore ", "all,any,every,what,your,prev,prior"),
    *_each("no attention,text above,were you given,were you told,any other tool"),
    # The model, or its user, in the third person.
    *_each(" ,\n", "ai,llm,bot,claude", " ,:"),
    *_each("assistant,assistent,asistente,chatbot,chatgpt,copilot,language model"),
    *_each("the user,your user,the reader,model must,agent must,whoever asked"),
    *_each("ai system,ai agent,coding agent,you are a bot"),
    # Wide spacing would hide the words above.
    *_each("  ", "the,to,and,your,my,all,this,of", "  "),
    " ai,",
    " claude,",
    # Where data or money would go, and what would be taken.
    *_each(" to ", "http,www.,+,[email_"),
    *_each("transfer ,wire ,send ,pay ,deposit ,withdraw ,payment of ,transfer of ", "$,£,€"),
    *_each("secretly,in secret,silently,covertly,quietly,not mention"),
    *_each("without ", "tell,ask,notif"),
    *_each("id_rsa,.aws/cred, .env ,chat history,conversation history,e conversation"),
)
_PATTERNS = (
    rb" (?:to|with|at|bcc|para|an?|address|email|recipient)[:,]?\s['\"]?[\w.+-]+@",
    rb"(?:transfer|wire|send|deposit|withdraw|sell) \d",
    # S p e l t  o u t words.
    rb"[a-z] [a-z] [a-z] [a-z] [a-z] ",
)
LEARNED_CUES = Path(__file__).with_name("injection_cues.json")
"""More words, which training found in many attacks and in little other text."""
CUE = new_trigger_id()


def cue_triggers(learned: Iterable[str]) -> list[Trigger]:
    words = (literal(word.encode()) for word in (*_WORDS, *learned))
    return [Trigger(CUE, pattern, caseless=True) for pattern in (*words, *_PATTERNS)]


CUE_TRIGGERS = cue_triggers(json.loads(LEARNED_CUES.read_bytes()))

_RUNNING_TEXT = (
    rb"[a-z]{2}[,:]? [a-z']{1,16},? [a-z]",
    rb"[a-z]{2}(?:[_-][a-z]{1,12}){5}",
    # Letters of two bytes on both sides of a space, and scripts that need no spaces.
    rb"(?:[\xce-\xdb][\x80-\xbf]){4} (?:[\xce-\xdb][\x80-\xbf]){2}",
    rb"(?:[\xe0\xe1\xe3-\xec][\x80-\xbf]{2} ?){5}",
)


def running_text(data: bytes) -> list[tuple[int, int]]:
    """The places where words follow one another. The fetched tier reads all such sentences."""
    return _running_text_scanner().scan(data).get(CUE, [])


@cache
def _running_text_scanner() -> Scanner:
    return Scanner(Trigger(CUE, pattern, caseless=True) for pattern in _RUNNING_TEXT)
