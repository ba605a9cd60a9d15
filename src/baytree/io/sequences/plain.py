"""What a plain text file holds: letters, tokens or prose, and one sequence or many."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from baytree._core.errors import InputError
from baytree.data.numerals import is_number
from baytree.io.sequences.letters import letter_kind

_SAMPLE = 2**16
_WIDEST_WRAP = 120
_SENTENCE = r"[^\W\d_][.,;:!?][\"')]?\s+[\"'(]?\w+ \w"
_SMALL_NUMBER = re.compile(r"-?(0|[1-9]\d{0,2}|\d*\.\d+(e.\d+)?)|NA")
_HEADING = re.compile(
    r"(?i)v1|(.*[\W_])?(state|status|symbol|value|data|seq|sequence|event|token|label|class|code"
    r"|category|type|action|outcome|result)s?"
)
_DASHED = re.compile(r"[\w*]{1,20}( ?- ?)[\w*]{1,20}(?:\1[\w*]{1,20}){2}")
_ARROWS = re.compile(r"[-=]*>+|[→»]"), re.compile(r"[|]| [-/\N{EN DASH}] ")


def without_title(text: str, header: bool | None, is_csv: bool, name: str) -> tuple[str, list[str]]:
    """The text less leading remarks and a first line that names the data; and notes on that."""
    notes = []
    if remarks := re.match(r"(?:#(?=[^\n]*\w\w)[^\n ]* [^\n]*\n\s*)+(?=[^\s#])", text):
        text = text[remarks.end() :]
        notes.append("skipped the lines that start with #")
    first, _, rest = text.partition("\n")
    if header is None:
        header = bool(rest) and len(first) < 200 and _is_title(first.strip(), rest, is_csv, name)
    if header:
        text = rest.lstrip("\n")
        notes.append(f"skipped the heading {first[:40]!r}")
    return text, notes


def _is_title(first: str, rest: str, is_csv: bool, name: str) -> bool:
    sample, word = rest[:_SAMPLE], first.strip('"')
    letters = set(re.findall(r"[^\W\d]", first))
    if re.search(_SENTENCE, sample) or _is_row(first, sample):
        return False
    if word in rest and re.search(rf'(?<![^\s,;"]){re.escape(word)}(?![^\s,;"])', rest):
        return False
    if not letters:  # pandas names a column 0.
        return is_csv and word == "0" and not re.search(r"\d", sample)
    if _HEADING.fullmatch(word) or (word == "x" and is_csv):  # R names one x.
        return True
    lines = Counter(sample.split("\n")[:-1] or [sample])
    if re.search(r"[^\W\d]{2}", sample) and max(map(len, lines)) < 40:
        # Among short words a heading stands out only if few other lines occur just once.
        stands_out = lines.total() >= 20 * max(list(lines.values()).count(1), 1)
        if is_csv != stands_out:
            raise InputError(
                f"{name}: {first!r} is on the first line and no other; give --header if it is a "
                "heading, or --no-header if it is a symbol"
            )
        return is_csv
    foreign = {letter for letter in letters if letter not in rest}
    if max(map(len, re.split(r'[\s,;"]+', sample))) == 1 and re.search(r"[^\W\d]", sample):
        # A word over single letters, but not C# or Bb.
        return max(map(len, word.split())) > 2 and len(foreign) > 1
    is_foreign = 2 * len(foreign) > len(letters)
    is_other_script = sample.lower() == sample.upper() or (sample.isupper() and not word.isupper())
    is_phrase = " " in word and " " not in sample.strip()
    is_over_bases = letter_kind("".join(sample.split()).encode(), is_record=False) == "dna"
    return is_foreign and (is_other_script or is_phrase or is_over_bases)


def _is_row(first: str, sample: str) -> bool:
    """Whether the first line is split as the others are, so that it is data or column names."""
    second = sample.lstrip("\n").partition("\n")[0].strip()
    if any(mark in first and mark in second for mark in ",;\t"):
        return True
    if (mark := joiner(sample, must_recur=False)) and first.count(mark) > (mark == "-"):
        return True
    return " " in first and " " in second and not set(first.split()).isdisjoint(sample.split())


def find_separator(text: str) -> str | None:
    """The mark between tokens, or None for white space."""
    sample = text[:_SAMPLE].strip()
    spaces = len(re.findall(r"[^\s,;] +[^\s,;]", sample))
    marks = (mark for mark in "\t;," if 4 * sample.count(mark) > spaces)
    return next(marks, None) or joiner(sample, must_recur=False)


def joiner(sample: str, *, must_recur: bool = True) -> str | None:
    """The mark of "A-B-A-C" or "Paid Search > Email", if it stands only between tokens."""
    if arrows := Counter(_ARROWS[0].findall(sample) or _ARROWS[1].findall(sample)):
        mark, token = arrows.most_common(1)[0][0], r"(?=.*[\w*/])[^<>\s]+( [^<>\s]+){0,7}"
    elif dashed := _DASHED.search(sample[:2000]):
        mark, token, must_recur = dashed[1], r"\w{1,20}|\*", True
    else:
        return None
    lines = list(filter(None, map(str.strip, sample.split("\n"))))
    tokens = list(map(str.strip, mark.join(lines).split(mark)[:-1]))
    kinds = set(tokens)
    recur = 1 < len(kinds) < 0.8 * len(tokens) and 2 * len(set(lines)) > min(len(lines), len(kinds))
    is_common = 4 * sample.count(mark) >= len(lines) or len(kinds) < len(set(sample.split()))
    is_joined = is_common and (recur or not must_recur)
    return mark if is_joined and all(re.fullmatch(token, kind) for kind in kinds) else None


def without_brackets(text: str) -> str:
    """A list as Python, NumPy, R or JSON prints it, as tokens with a line for each inner list."""
    if text.startswith("[1] "):
        return " ".join(re.sub(r"(?m)^ *\[\d+\] ", "", text).split())
    if (vector := re.fullmatch(r"c?\(([^()]*,[^()]*)\)", text)) is not None:
        text = f"[{vector[1]}]"
    if text[:1] + text[-1:] != "[]" or not re.search(r"[\s,]", text[:100]):
        return text
    rows = re.split(r"\][\s,]*\[", text.strip("[] \n").replace("'", '"'))
    return "\n".join(" ".join(row.split()) for row in rows)


def find_format(text: str, name: str, *, lines_are_declared: bool) -> str:
    """One of "symbols", "dna", "tokens", "lines" (a token on each) and "characters" (prose)."""
    sample = text[:_SAMPLE]
    lines = list(filter(None, map(str.strip, sample.split("\n"))))
    lines = lines[:-1] if len(text) > _SAMPLE and len(lines) > 1 else lines
    if "\N{IDEOGRAPHIC FULL STOP}" in sample:
        return "characters"
    if joiner(sample):
        return "tokens"
    if not re.search(r"[\s,;]", "".join(lines)):
        return "symbols" if lines_are_declared else _format_of_bare_lines(lines, name)
    words = re.split(r"[\s,;]+", " ".join(lines))
    is_spaced = find_separator(sample) is None
    if is_spaced and _are_phrases(lines, words):
        return "lines"
    cells = list(filter(None, map(str.strip, re.split(r"[\n,;\t]", sample))))
    is_list = len(cells) >= 3 * len(set(cells)) or " ".join(cells).count(" ") < 1.1 * len(cells)
    if not is_list and re.search(_SENTENCE, sample):
        return "characters"
    # GenBank prints bases in numbered groups of ten.
    groups = [word for word in words if not word.isdecimal()]
    is_grouped = is_spaced and len(groups) > 1 and len(groups[0]) == 10
    if is_grouped and letter_kind("".join(groups).encode(), is_record=False) == "dna":
        return "dna"
    is_blocks = is_spaced and min(map(len, words[:-1]), default=0) >= 8 and len(set(sample)) <= 6
    return "symbols" if is_blocks else "tokens"


def _are_phrases(lines: list[str], words: list[str]) -> bool:
    """Whether lines such as "log in" are tokens. Sequences of words would make more kinds."""
    kinds = len(set(lines))
    is_repetitive = 2 * kinds <= len(lines) and kinds <= len(set(words))
    is_words = max(map(len, words)) > 1 and not is_number(words[0])
    return is_repetitive and is_words and max(map(len, lines)) < 60


def _format_of_bare_lines(lines: list[str], name: str) -> str:
    """Lines without separators are each a token ("lines") or a run of characters ("symbols")."""
    widths = list(map(len, lines))
    is_even = len(set(widths[:-1])) <= 1
    if len(lines) == 1 or (is_even and widths[0] >= 10 and "." not in lines[0]):
        return "symbols"
    if max(len(line.strip('"')) for line in lines) == 1:
        return "lines"
    if all(map(_SMALL_NUMBER.fullmatch, lines[:200])):
        return "lines"
    kinds, letters = len(set(lines)), len(set("".join(lines)))
    is_long = letters <= 4 and sum(widths) >= 2 * max(letters, 2) * len(lines)
    is_spelled_out = is_long or (letters <= 5 and kinds > 2 * letters)  # From a few letters.
    is_repetitive = kinds > 1 and 3 * kinds <= 2 * len(lines)
    if is_repetitive and not is_spelled_out and (max(widths) < 40 or letters > 10):
        return "lines"
    is_wrapped = is_even and len(lines) > 2 and widths[-1] < widths[0]
    if is_wrapped or is_long or max(widths) >= 20 or (letters <= 5 and len(set(widths)) > 2):
        return "symbols"
    raise InputError(
        f"{name}: each line may be one token or a sequence of characters; give --format lines, "
        "--lines separate or --lines join"
    )


def settle_lines(counts: Sequence[int], name: str) -> str:
    """From the lines' lengths: "join" if they are wrapped, "separate" if each is a sequence."""
    *inner, last = counts
    longest = max(counts)
    if len(inner) == 1 and inner[0] > max(last, _WIDEST_WRAP):
        cause = "the second of two long lines is the shorter"
    elif not inner or (min(inner) == max(inner) > last) or longest == 1:
        return "join"
    elif longest == min(counts):
        cause = f"every line has {longest:,} symbols"
    elif longest in (50, 60, 70, 80, 100) and 3 * inner.count(longest) > 2 * len(inner):
        cause = f"most lines have {longest} symbols, but some have fewer"
    else:
        return "separate"
    raise InputError(
        f"{name}: {cause}; give --lines join if they are one wrapped sequence, or "
        "--lines separate if each is a sequence"
    )


def is_word_wrapped(lines: list[str]) -> bool:
    """Whether each line ends just where the next token would pass a common width."""
    widths = np.fromiter(map(len, lines), int)
    if len(lines) < 4 or widths.max() < 40:
        return False
    following = np.array([len(line.split(None, 1)[0]) for line in lines[1:]])
    return bool(np.all(widths[:-1] + 1 + following > widths.max())) and widths[-1] < widths.max()
