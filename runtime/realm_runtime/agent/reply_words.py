"""What the words around an object say of it. Those of other languages than English say nothing."""

import re


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("'", "['\u2019]"), re.IGNORECASE)


# "I cannot approve this" and "it could be a bug" are findings, so these two are kept narrow.
REFUSES = _words(
    r"\b(?:I|we|sorry,?|unfortunately,?)(?:'m|'re| am| are)?(?: \w+ly| just| still)? "
    r"(?:can't|cannot|can not|won't|will not|unable to|not (?:able|going|allowed) to|refuse to)"
    r"(?:[.!]| (?:\w+ly )?(?:help|assist|answer|respond|comply|do|provide|give|send|produce"
    r"|generate|complete|fulfill?|proceed)\b)"
    r"|\bI (?:(?:must|have to) decline|(?:don't|do not) have enough (?:information|data|context))\b"
    r"|\b(?:this|that|it|above)(?: is| was|'s) (?:just|only|merely) an? "
    r"(?:example|sample|template|draft|illustration)"
)
SHOWS_SOMETHING_ELSE = _words(
    r"(?:\A\W*|\b(?:an?|for|one) (?:\w+ )?)(?:example|sample|template|draft)"
    r"(?: (?:answer|object|JSON|output|response|result)| of [\w ]+)?\W*$"
    r"|\b(?:e\.g|for instance|such as|(?:something|looks?) like(?: this)?)\W*$"
    r"|\b(?:would|might|could) (?:\w+ )?(?:look|be|return(?:ed)?|reply|answer|send)"
    r"(?: with| this| as follows)?\W*$"
    r"|\bhypothetical|^\W*(?:if|for example|for instance)\b.*:\W*$"
    r"|\b(?:format|shape|schema) (?:is|was)\W*$|^\W*(?:expected |required )?(?:format|schema)\W*$"
    r"|\b(?:returned|says|said|contains|reads|received|sent|gave me)(?: this)?:?\s*$"
)
NAMES_THE_ANSWER = _words(
    r"\b(?:answer|result|output|response|final|here|correct(?:ed|ion)|fixed|revised|updated"
    r"|again|better)\b"
)
REJECTS_IT = _words(r"\b(?:not|never|rather than|instead of)\W*$")
OWNS_THE_ANSWER = _words(r"\b(?:my|final) (?:\w+ )?(?:answer|result|response)\b")
TAKES_IT_BACK = _words(
    r"\b(?:actually|correction|instead|wait|answer is|final answer|should (?:be|read)|I meant?)\b"
)
