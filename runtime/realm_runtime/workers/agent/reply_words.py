"""What the words around an object say of it. Those of other languages than English say nothing."""

import re


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("'", "['\u2019]"), re.IGNORECASE)


QUOTED = re.compile(
    r'"[^"\n]*+"|“[^“”\n]*+”|`[^`\n]++`|(?m:^>.*)'
    r"|(?<!\w)['\u2018](?:[^'\u2018\u2019\n]|\b['\u2019]\b)*+['\u2019]"
)
# These two overrule a fence, so they are narrow: "I cannot approve this" is a finding.
REFUSES = _words(
    r"\b(?:I|sorry,?|unfortunately,?)(?:'m| am)?(?: \w+ly)? "
    r"(?:can't|cannot|won't|will not|unable to|not able to|refuse to)"
    r"(?:[.!]| (?:help(?! but)|assist|answer|comply|(?:do|complete|fulfill?) (?:this|that|it))\b"
    r"| (?:determine|access|read|open|provide|give|complete|proceed)\b"
    r"(?![^.\n]{0,200}\b(?:so|but)\b))"
    r"|\bI(?:'m| am| must| have to)? (?:refus|declin)(?:e|ing)\b"
    r"|(?m:^)(?:I'm |I am )?sorry\b[^.\n]{0,200}\b(?:cannot|can't|must not|no\.)"
    r"|\b(?:this|that|above)(?: is|'s) (?:just|only|merely) an? (?:example|placeholder)"
)
CALLS_IT_AN_EXAMPLE = _words(
    r"(?:^\W*|\b(?:an?|for) )(?:example|placeholder)"
    r"(?: (?:of \w+ (?:\w+ )?)?(?:answer|reply|response|output|JSON|object|format))?\W*$"
    r"|\b(?:expected (?:shape|format)|has this form|do not use this)\W*$"
    r"|\b(?:answer|reply|response) (?:would|might) look like(?: this)?\W*$"
    r"|^(?:if|once)\b.*\bI(?: would| will|'d|'ll) (?:return|reply|answer)(?: with)?:$"
)
# These two only hold back an object without a fence, so they are wide.
DOUBTS = _words(
    r"n't\b|\b(?:no|not|never|none|nothing|neither|nor|cannot|unable|impossible|sorry|apolog\w+"
    r"|unfortunately|afraid|regret|refuse|decline|wrong|incorrect|insufficient|ignore|disregard"
    r"|(?:an|for) example|placeholder|hypothetical\w*|dummy|(?:just|only) an?)\b"
)
HEDGES = _words(
    r"\b(?:example|sample|template|draft|e\.g|instance|such as|like|would|might|could|if|once"
    r"|will|avoid|returned|says|said|wrote|contains|reads|received|sent|gave|input)\b|'(?:d|ll)\b"
    r"|(?<!in JSON )(?<!the required )(?<!the requested )\b(?:form|format|shape|schema)\b"
)
HANDS_OVER = _words(r"\b(?:answer|result|output|response|verdict|json|final|here|corrected)\b")
REPLACES = _words(r"\b(?:answer|final|correct(?:ed|ion)|revised|fixed)\b")
REJECTS_NEXT = _words(r"\b(?:not|rather than|instead of)$")
REJECTS_LAST = _words(r" (?:would be|is) (?:wrong|incorrect)\b")
