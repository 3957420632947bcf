"""Distinguishes an English imperative ("never push") from a statement whose subject is omitted ("never got it")."""

import re

_IRREGULAR_PAST_FORMS = """ate became been began begun bent bitten blew blown bought broke broken brought built came
caught chose chosen dealt did done drawn drew driven drove eaten fallen fell felt flew flown forgot forgotten fought
found froze frozen gave given gone got gotten grew grown had heard held hid hidden hung kept knew known laid led left
lost made meant met paid ran rebuilt reran rewritten rewrote rode rose said sang sank sat saw seen sent shook shot shown
slept sold sought spent spoke spoken spun stole stood struck stuck swore taken taught thought threw thrown told took
tore understood undid undone was went were woke won wore worn wrote written agreed freed guaranteed"""
_STATIVE_VERBS = "care forget know mind recall see seem think understand wonder worry"
_NON_VERBS = """a able about after again an any anything around at bad before been best better but by can cannot could
easy enough false fine for from fun glad good great green happy hard he her here his how i if in it me my nice nil no
none null of off ok okay on once one or our quite ready red same she so some something sure than that the their them
there these they this those to too true two undefined until up very we what when where which while why will with
would wrong you your yet zero"""
_EXCLUDED_WORDS = "|".join(f"{_IRREGULAR_PAST_FORMS} {_STATIVE_VERBS} {_NON_VERBS}".split())
_INFLECTED_WORD = r"\w+(?:[^e]ed|[^s]s|ing|ly)"
_BASE_FORMS_WITH_A_SUFFIX = "alias|apply|bring|comply|embed|focus|ping|rely|reply|supply"

BASE_VERB = rf"(?:(?=(?:{_BASE_FORMS_WITH_A_SUFFIX})\b)|(?!(?:{_EXCLUDED_WORDS}|{_INFLECTED_WORD})(?![\w-])))[a-z`]"
"""A pattern for the first character of a word that can be a verb in its base form."""

_REPORT = re.compile(
    r"\b(?:before|yet|until now|so far|in my life)\s*(?:[,.!;:]|$|(?:and|but|so|though)\b)"
    r"|^(?:never|always) (?:have (?:i|we)\b|(?:get|hit|have|run into) (?:this|that|the same)\b"
    r"|(?:get|hit|run into) (?:\w+ ){0,3}(?:errors?|timeouts?|[45]\d\ds?)\b)",
    re.IGNORECASE,
)


def is_experience_report(clause: str) -> bool:
    """For verbs whose past form equals the base form, as in "never hit this before"."""
    return _REPORT.search(clause) is not None
