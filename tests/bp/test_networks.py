import gzip
from pathlib import Path

import numpy as np
import pytest

from baytree import InputError
from baytree.io import read_network

LAWN = (Path(__file__).parents[2] / "examples" / "lawn.bif").read_text(encoding="utf-8")
GRASS = "(off, no) 1, 0; (on, no) 0.1, 0.9; (off, yes) 0.1, 0.9; (on, yes) 0.01, 0.99;"


@pytest.fixture
def read(tmp_path):
    def written(text):
        (path := tmp_path / "lawn.bif.gz").write_bytes(gzip.compress(text.encode()))
        return read_network(path)

    return written


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("\n", "\r\n"),
        ("network", "\ufeff// By hand {\n/* two\nlines */ network"),
        (", ", " "),
        ("rain", '"rain"'),
        ("( grass | hose, rain )", '( "grass" "hose" "rain" )'),
        ("};", '}; property "see http://x; {y}" ; property position = (1, 2);'),
        ("off", "turned off"),
        (GRASS, "(off, no) 1, 0; default 0.1, 0.9; (on, yes) 0.01, 0.99;"),
        (GRASS, "table 1 0.1 0.1 0.01 0 0.9 0.9 0.99;"),
        ("table 0.5, 0.5", "table 0.499, 4.99e-1"),
    ],
)
def test_spellings_of_one_network(read, old, new):
    posterior = read(LAWN.replace(old, new)).infer({"grass": "wet"})
    assert np.exp(posterior.log_evidence) == pytest.approx(0.6471)
    assert posterior["rain"]["yes"] == pytest.approx(0.4581 / 0.6471)
    assert posterior["hose"]["on"] == pytest.approx(0.2781 / 0.6471)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.99;\n}", "0.99;", "line 9: this is not a whole"),
        ("network lawn { }", "<BIF VERSION='0.3'>", "line 1: this is not a whole"),
        ("[ 2 ] { off", "[ 3 ] { off", "line 3: 3 states are declared, but 2"),
        ("(on, no) 0.1, 0.9;", "", r"line 9: the probabilities given \(on, no\) are missing"),
        ("(on, no)", "(on, yes)", r"\(on, yes\) has two rows"),
        ("(on, no)", "(on, maybe)", "not a state of each parent"),
        ("(no) 0.8, 0.2", "(no) 0.8, 0.8", r"line 8: .* \(no\) sum to 1.6"),
        ("(no) 0.8, 0.2", "(no) 1.2, -0.2", "not negative"),
        ("(no) 0.8, 0.2", "(no) 0,8, 0,2", "4 probabilities, where 2"),
        ("(no) 0.8, 0.2", "(no) 80%, 20%", "80%"),
        ("rain | cloud", "rain | clouds", "'clouds' is not a variable"),
        ("rain | cloud", "hose | cloud", "'hose' has a second table"),
        ("probability ( cloud ) { table 0.5, 0.5; }", "", "no probabilities for 'cloud'"),
        ("( cloud ) { table", "( cloud | rain ) { default", "cycle of arrows"),
    ],
)
def test_faults_are_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(LAWN.replace(old, new))


@pytest.mark.compiled
@pytest.mark.parametrize("name", ["asia", "child", "alarm", "hepar2", "pigs"])
def test_marginals_agree_with_draws_made_parents_first(name, data_dir, rng):
    network, n = read_network(data_dir / "networks" / f"{name}.bif.gz"), 20_000
    waiting, drawn = list(network._factors), {}
    while waiting:
        (*parents, child), log_table = factor = waiting.pop(0)
        if not set(parents) <= drawn.keys():
            waiting.append(factor)
            continue
        laws = np.exp(log_table[tuple(drawn[parent] for parent in parents)])
        drawn[child] = (laws.cumsum(axis=-1)[..., :-1] <= rng.random((n, 1))).sum(axis=1)
    for variable, law in network.infer().marginals.items():
        counts = np.bincount(drawn[variable], minlength=len(law))
        assert (np.abs(counts - n * law) <= 5 * np.sqrt(n * law) + 3).all()
