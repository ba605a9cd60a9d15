from hypothesis import given, settings
from hypothesis import strategies as st

from baytree.viz.names import short_names

STUDY = "Longitudinal_cohort_study_of_the_northern"


def test_names_keep_each_word_that_tells_them_apart():
    names = [
        f"{STUDY}_{site}_paired_end_library_rep{rep}_trimmed_and_filtered.fastq"
        for site in ("Oslo", "Turku")
        for rep in (1, 2)
    ]
    ends = ["Oslo…rep1…", "Oslo…rep2…", "Turku…rep1…", "Turku…rep2…"]
    for name, end in zip(short_names(names, 28), ends, strict=True):
        assert name.startswith("Longitudinal")
        assert name.endswith(end)
        assert len(name) <= 28


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.text("ab_ ", max_size=30), max_size=8), st.integers(8, 30))
def test_names_are_alike_only_if_they_were(middles, most):
    names = [f"{STUDY}{middle}{STUDY}" for middle in middles] + middles
    short = short_names(names, most)
    assert len(set(short)) == len(set(names)) == len(set(zip(names, short, strict=True)))
    assert all(len(cut) <= most + len(" (16)") for cut in short)
    assert all(cut == name for cut, name in zip(short, names, strict=True) if len(name) <= most)
