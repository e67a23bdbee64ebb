"""LaTeX that compiles with any engine, and needs no package but booktabs."""

import re
import unicodedata
from collections.abc import Sequence

from fadenet.errors import printable

MATHEMATICS = re.compile(r"((?<!\\)\$.*?(?<!\\)\$)")  # as Matplotlib finds it in a label
_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu "
    "µmu νnu ξxi πpi ρrho σsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma ΔDelta "
    "ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega"
)
_SIGNS = "ℓell ×times ·cdot ±pm ≈approx ≤le ≥ge ≪ll →rightarrow ∞infty"
_LETTERS = "ßss øo ØO æae ÆAE œoe ŒOE łl ŁL ıi …ldots –textendash —textemdash"
_SPELLINGS = {
    **{x: f"\\{x}" for x in "#$%&_{}"},
    # After a row's end or a rule, the first two would be read as its option. The rest join up.
    **{x: f"{{{x}}}" for x in "[*`'"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "\n": " ",
    "−": "$-$",
    "²": "$^2$",
    "’": "{'}",
    **{x[0]: f"$\\{x[1:]}$" for x in f"{_GREEK} {_SIGNS}".split()},
    **{x[0]: f"\\{x[1:]}{{}}" for x in _LETTERS.split()},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def _spelt(character: str) -> str:
    if character in _SPELLINGS or character.isascii():
        return _SPELLINGS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    # XeTeX and LuaTeX can set any character that the font has. pdfTeX would stop.
    return rf"{{\ifdefined\Umathchar\symbol{{{ord(character)}}}\else U+{ord(character):04X}\fi}}"


def as_text(name: str) -> str:
    """What prints as this name, whatever it holds. The result is ASCII."""
    spelt = "".join(map(_spelt, printable(unicodedata.normalize("NFC", name))))
    return re.sub(r"([-,])(?=\1)", r"\1{}", spelt)


def as_label(label: str) -> str:
    """The same, but what stands between dollar signs stays mathematics."""
    pieces = MATHEMATICS.split(label)
    return "".join(x if k % 2 else as_text(x.replace(r"\$", "$")) for k, x in enumerate(pieces))


def booktabs(
    groups: Sequence[tuple[str, Sequence[str]]], rows: Sequence[Sequence[str]], notes: Sequence[str]
) -> str:
    """A `tabular`, with notes below it. All the texts are LaTeX already.

    Each of `groups` is a title and the headings of the columns under it. The first group is text.
    """
    titles, rules, start = [], [], 1
    for title, headings in groups:
        count = len(headings)
        titles.append(rf"\multicolumn{{{count}}}{{c}}{{{title}}}" if title else " & " * (count - 1))
        if title:
            rules.append(rf"\cmidrule(lr){{{start}-{start + count - 1}}}")
        start += count

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    lines = [
        r"% Needs \usepackage{booktabs}. \input it inside a table environment.",
        r"\begingroup\setlength{\tabcolsep}{4pt}%",
        rf"\begin{{tabular}}{{@{{}}{('l' * len(groups[0][1])).ljust(start - 1, 'r')}@{{}}}}",
        r"\toprule",
        line(titles),
        " ".join(rules),
        line([heading for _, headings in groups for heading in headings]),
        r"\midrule",
        *map(line, rows),
        r"\bottomrule",
        r"\end{tabular}\endgroup",
    ]
    if notes:
        lines += [
            r"\par\smallskip",
            r"{\footnotesize\raggedright",
            *(rf"{x}\par" for x in notes),
            "}",
        ]
    return "\n".join(lines) + "\n"
