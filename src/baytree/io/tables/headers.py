"""Which of a file's first rows are titles, and whether the next one is a header."""

import re
from itertools import chain, pairwise, repeat, zip_longest

from baytree._core.errors import InputError
from baytree.data.file_cells import Row
from baytree.data.numerals import NO_NUMBER, is_number

_MOST_TITLES = 30
_SAMPLE_COLUMNS = 24
COMMON_NAME = re.compile(
    r"(?i)(.*[\W_])?(id|name)|(sample|subject|patient|gene|entrez|probe|site)(id)?"
    r"|label|species|country|date|time|year"
)
_BASE_UNIT = (
    r"(?:[kcdmunµμhGM]?(?:[gmlLsSVWJM]|mol|eq|Hz|Pa|Wh)|kN|[CFKN]|[°%‰$€£]\w*|deg\w*"
    r"|(?i:h(?:rs?|ours?)?|min(?:utes)?|sec(?:onds)?|d(?:ays?)?|y(?:rs?|ears?)|pp[mbt]|psu|ntu|cfu"
    r"|ha|in|ft|lbs?|oz|mph|mbar|mmhg|bpm|kcal|count|cells|i?u|units?|usd|eur|gbp))\^?-?[123²³]?"
)
_UNIT = rf"[(\[]?(?:1/)?{_BASE_UNIT}(?:[/·*. ]\d*{_BASE_UNIT})*[)\]]?|[(\[][n-][)\]]"


def filled(row: Row) -> int:
    """The number of cells that are not blank."""
    return len(row) - list(map(str.strip, row)).count("")


def is_lone_text(row: Row) -> bool:
    """Whether a row holds one cell of text and nothing else, as a title or a remark does."""
    return filled(row) == 1 and not is_number("".join(row))


def is_remark(row: Row) -> bool:
    """Whether a row starts as a comment does. "#12" and "#ff0000" beside other cells are names."""
    return re.match(r"#(?:[ #!]|$)" if len(row) > 1 else "#", row[0]) is not None


def count_titles(rows: list[Row], width: int, ragged: bool) -> int:
    """The number of rows above the header or, if there is none, above the data."""
    numeric = _numeric_positions(rows[1:], width)
    if numeric and width > 1 and (header := _header_over_numbers(rows, numeric, width)) is not None:
        return header
    for at, (row, below) in enumerate(pairwise(rows)):
        if width == 1:
            is_title = row[0].startswith("#") or (bool(numeric) and _is_title_and_name(row, below))
        elif len(row) != width and row[0].startswith("#"):
            is_title = True
        elif ragged:
            is_title = is_lone_text(row) and " " in row[0].strip()
        else:
            is_count = row == [str(width - 1)]  # As above PHYLIP's distances.
            is_narrow = len(row) < width - 1 and (is_count or not is_number(row[0]))
            is_half_empty = not numeric and not filled(row[width // 2 :]) and filled(below) == width
            # Over two columns, one name may be R's header, which has no cell for the row names.
            is_name = width == 2 and (
                not row[0].strip() or (_is_data(below, numeric, width) and len(row) == 1)
            )
            is_title = is_narrow or is_half_empty or (is_lone_text(row) and not is_name)
        if not is_title:
            return at
    return 0


def _header_over_numbers(rows: list[Row], numeric: list[int], width: int) -> int | None:
    """The fullest row of words above the first row of data."""
    best, fullest = None, 1
    for at, row in enumerate(rows[: min(_MOST_TITLES, len(rows) - 1)]):
        if _is_data(row, numeric, width):
            break
        size = filled(row) + (not row[0].strip() and filled(row) > 1)
        is_comment = row[0].startswith("#") and len(row) != width + (row[0] == "#")
        is_words = 2 * _words_at(row, numeric, width) >= len(numeric)
        is_in_shape = len(row) >= width - 1 and filled(row) <= width + 1
        if is_words and is_in_shape and not is_comment and size > fullest:
            best, fullest = at, size
    return best


def _is_title_and_name(row: Row, below: Row) -> bool:
    """Above a single column of numbers, a phrase and then a word without digits."""
    is_name = below[0].strip() not in NO_NUMBER and not re.search(r"\d", below[0])
    return is_name and " " in row[0].strip() and not is_number(row[0])


def is_units(rows: list[Row], width: int) -> bool:
    """Whether the first of the rows under a header gives the units of the numbers below it."""
    row = rows[0]
    if any(map(is_number, row[:_SAMPLE_COLUMNS])):
        return False
    if all(re.fullmatch(r" *[:=-]* *", cell) for cell in row) and set(row) - {"-", "--"}:
        return True  # A rule, as in Markdown, or "no unit". It has neither a name nor a value.
    cells = [row[at].strip() for at in _numeric_positions(rows[1:], width) if at < len(row)]
    words = [cell for cell in cells if cell and cell not in NO_NUMBER]
    if not words or any(cell.strip() in words for below in rows[1:] for cell in below):
        return False
    units = [word for word in words if re.fullmatch(_UNIT, word)]
    # After a row's name, "M", "ns" or "d/l" more likely stands for a missing cell.
    if re.match(r"(?i)(?!unit)\w", row[0].strip()) and not re.fullmatch(_UNIT, row[0].strip()):
        mark = r"\w(/\w)?|[a-z]+" if len(set(words)) == 1 else r"\w(/\w)?"
        units = [unit for unit in units if not re.fullmatch(mark, unit)]
    return 2 * len(units) >= len(words)


def is_header(first: Row, below: list[Row], width: int, name: str, *, ragged: bool) -> bool:
    """Whether the first row names the columns. If that is in doubt, raise `InputError`."""
    numeric = _numeric_positions(below, width)
    words = _words_at(first, numeric, width)
    starts = [row[0].strip() for row in below]
    if len(first) == width - 1 and not ragged and not any(map(is_number, first)):
        return True  # R gives its row names no header cell.
    has_corner = len(first) == width - 1 or not first[0].strip()
    if has_corner and all(starts) and _counts_up(_plain_numbers(starts)):
        return True  # Over row numbers, as R and pandas write them.
    if COMMON_NAME.fullmatch(first[0].strip()) and first[0].strip() not in starts:
        return True
    if words > sum(is_number(first[at]) for at in numeric if at < len(first)):
        is_one_word = words > 1 and 0 not in numeric and len(set(first[1:])) == 1
        verdict = None if is_one_word else True  # As a first row of "n/r" is.
    elif any(map(is_number, first)) or (
        numeric and any(map(filled, (first[at : at + 1] for at in [0, *numeric])))
    ):
        verdict = _numbers_are_names(first, below, has_words=words > 0)
    else:
        verdict = _words_are_names(first, below, ragged)
    if verdict is None:
        raise InputError(
            f"{name}: the first row ({', '.join(first[:5])[:60]}) may be column names or data; "
            "give --header or --no-header"
        )
    return verdict


def _words_are_names(first: Row, below: list[Row], ragged: bool) -> bool | None:
    """Data recur below, but for a count as in "site 7". Symbols may recur in any column."""
    if not ragged:
        first, *below = ([re.sub(r"(?<=\D)\d+$", "#", row[0]), *row[1:]] for row in [first, *below])
    columns = repeat(set(chain.from_iterable(below))) if ragged else zip_longest(*below)
    recurring = sum(cell in column for cell, column in zip(first, columns, strict=False) if cell)
    if 2 * recurring >= filled(first):
        return False
    return True if 4 * recurring < filled(first) else None


def _numbers_are_names(first: Row, below: list[Row], *, has_words: bool) -> bool | None:
    """Years, wavelengths and the 0, 1, 2, ... of pandas can be names. None if in doubt."""
    numbers = _plain_numbers(first)
    others = [_plain_numbers(row) for row in below[:10]]
    counts_up = _counts_up(numbers) and not all(map(_counts_up, others))
    starts = [row[0].strip() for row in below[:10]]
    if numbers and not first[0].strip() and all(starts):  # The corner over row names.
        is_index = not any(map(is_number, starts)) or _counts_up(_plain_numbers(starts))
        if _is_monotone(numbers) and (is_index or numbers == list(range(max(len(numbers), 2)))):
            return True
    if len(numbers) > 1 and _is_monotone(numbers):
        is_unlike = not all(2 * len(row) > len(numbers) and _is_monotone(row) for row in others)
        if has_words or (len(numbers) >= 10 and (counts_up or is_unlike)):
            return True
        if _are_years(numbers) and not any(map(_are_years, others)):
            return True
    if has_words:
        return None
    if counts_up and len(numbers) == len(first) and _are_words(below[:10]):
        return True  # Numbered columns of words.
    if not counts_up or numbers[0] not in (0, 1) or re.search("[.,]", "".join(first)):
        return False
    # A program that writes 0.5 and 3.0 below would not write a row of data as 0, 1.
    cells = [cell for row in below[:10] for cell in row[:_SAMPLE_COLUMNS] if is_number(cell)]
    are_reals = [re.search("[.,]", cell) is not None for cell in cells]
    if numbers[0] == 0 and any(are_reals) and (len(numbers) > 2 or all(are_reals)):
        return True
    is_toy = numbers in ([0, 1], [1, 2], [1, 2, 3]) and not (len(cells) > 9 and all(are_reals))
    return False if is_toy else None


def _numeric_positions(rows: list[Row], width: int) -> list[int]:
    """Some of the columns in which most cells are numbers."""
    positions = []
    for position in range(0, width, width // _SAMPLE_COLUMNS + 1):
        cells = [row[position].strip() for row in rows if position < len(row)]
        cells = [cell for cell in cells if cell and cell not in NO_NUMBER][-15:]
        if 2 * sum(map(is_number, cells)) > len(cells) or (
            cells and all(map(is_number, cells[-2:]))
        ):
            positions.append(position)
    return positions


def _words_at(row: Row, positions: list[int], width: int) -> int:
    row = ["", *row] if len(row) == width - 1 else row  # R gives its row names no header cell.
    cells = [row[position].strip() for position in positions if position < len(row)]
    return sum(bool(cell) and cell not in NO_NUMBER and not is_number(cell) for cell in cells)


def _is_data(row: Row, numeric: list[int], width: int) -> bool:
    if len(row) != width or row[0].rstrip().endswith(":"):
        return False
    cells = [row[position].strip() for position in numeric]
    numbers = sum(is_number(cell) or cell in NO_NUMBER for cell in cells)
    return 2 * numbers > len(cells) or (numbers > 0 and 2 * filled(row) > width + 1)


def _plain_numbers(row: Row) -> list[float]:
    plain = re.compile(r"\s*-?\d+([.,]\d+)?\s*")
    return [float(cell.replace(",", ".")) for cell in row[:200] if plain.fullmatch(cell)]


def _are_words(rows: list[Row]) -> bool:
    cells = {cell.strip() for row in rows for cell in row[:_SAMPLE_COLUMNS]} - NO_NUMBER - {""}
    return bool(cells) and not any(map(is_number, cells))


def _is_monotone(numbers: list[float]) -> bool:
    rising = sorted(set(numbers))
    return numbers in (rising, rising[::-1])


def _counts_up(numbers: list[float]) -> bool:
    return {after - before for before, after in pairwise(numbers)} == {1}


def _are_years(numbers: list[float]) -> bool:
    is_close = all(abs(after - before) <= 50 for before, after in pairwise(numbers))
    return bool(numbers) and is_close and all(n % 1 == 0 and 1800 <= n <= 2100 for n in numbers)
