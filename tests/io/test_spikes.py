import gzip
from itertools import zip_longest

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from baytree import InputError, io

BIN = 0.01
TICKS = {  # In tenths of a millisecond.
    name: np.sort(np.random.default_rng(size).choice(30_000, size, replace=False))
    for name, size in [("1", 60), ("2", 45), ("10", 30)]
}
SPIKES = [(name, tick / 1e4) for name, ticks in TICKS.items() for tick in ticks.tolist()]
BY_TIME = sorted(SPIKES, key=lambda spike: spike[1])
LENGTH = max(ticks.max() for ticks in TICKS.values()) // 100 + 1
COUNTS = np.array([np.bincount(ticks // 100, minlength=LENGTH) for ticks in TICKS.values()])
TRAINS = [(ticks / 1e4).tolist() for ticks in TICKS.values()]


def lines(header, rows, mark=","):
    return "\n".join([*header, *(mark.join(map(str, row)) for row in rows)]) + "\n"


def counts(spikes):
    return spikes.codes.reshape(len(spikes), -1)


LAYOUTS = {
    "a row a spike": lines(["neuron,time"], SPIKES),
    "in order of time": lines(["spike_times,spike_clusters"], [(t, n) for n, t in BY_TIME]),
    "newest first": lines(["neuron,time"], BY_TIME[::-1]),
    "shuffled": lines(["neuron,time"], sorted(SPIKES, key=lambda spike: str(spike[1])[::-1])),
    "merged units": lines(["neuron,time"], SPIKES[:60:2] + SPIKES[60:] + SPIKES[1:60:2]),
    "no header": lines([], BY_TIME, " "),
    "other names": lines(["who,when"], SPIKES),
    "pandas' index": lines([",unit,t"], [(at, *spike) for at, spike in enumerate(SPIKES)]),
    "amplitudes": lines(["cell,amplitude,time"], [(n, t * 7 % 1, t) for n, t in BY_TIME]),
    "decimal commas": lines(["neuron;time"], SPIKES, ";").replace(".", ","),
    "NEST": lines(["# NEST 3", "sender\ttime_ms"], [(n, t * 1e3) for n, t in BY_TIME], "\t"),
    "a column each": lines(["sig1,sig2,sig10"], zip_longest(*TRAINS, fillvalue="")),
    "padded with NaN": lines([], zip_longest(*TRAINS, fillvalue="NaN"), "\t"),
    "padded with zeros": lines([], zip_longest(*TRAINS, fillvalue=0)),
    "a line each": lines(["# spike trains"], TRAINS, " "),
    "named lines": lines([], [(f"n{name}", *t) for name, t in zip(TICKS, TRAINS, strict=True)]),
    "a printed list": str(TRAINS),
    "compressed": gzip.compress(lines(["neuron,time"], SPIKES).encode()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_counts(file, layout):
    spikes = io.read_spikes(file(LAYOUTS[layout]), bin=BIN)
    assert_array_equal(counts(spikes), COUNTS)
    assert spikes.alphabet == tuple(range(COUNTS.max() + 1))
    assert COUNTS.max() > 1


@pytest.mark.parametrize(
    "text",
    [
        lines([], zip(TRAINS[0])),
        lines(["time (s)"], zip(TRAINS[0])),
        lines([], [TRAINS[0]]),
        lines([], np.reshape(TRAINS[0], (-1, 5)), " "),
        lines(["spike,time"], enumerate(TRAINS[0], 1)),
    ],
)
def test_one_neuron(file, text):
    assert_array_equal(io.read_spikes(file(text), "10 ms").codes, np.trim_zeros(COUNTS[0], "b"))


def test_files_share_their_bins_and_name_their_neurons(tmp_path):
    paths = [tmp_path / f"unit{name}.txt" for name in TICKS]
    for path, train in zip(paths, TRAINS, strict=True):
        path.write_text(lines([], zip(train)), "utf-8")
    spikes = io.read_spikes(paths, BIN)
    assert spikes.names == ("unit1", "unit2", "unit10")
    assert_array_equal(counts(spikes), COUNTS)


def test_choosing_neurons_keeps_the_bins_and_reads_again_alike(file):
    path = file(LAYOUTS["a row a spike"])
    spikes = io.read_sequences(path, spikes=BIN, neurons="10,1")
    assert spikes.names == ("10", "1")
    assert_array_equal(counts(spikes), COUNTS[[2, 0]])
    assert_array_equal(io.read_sequences(path, **spikes.options).codes, spikes.codes)


def test_a_unit_is_numbered_within_its_channel(file):
    spikes = io.read_spikes(file("Channel,Unit,Timestamp\n1,1,0.1\n2,1,0.2\n1,2,0.3\n"), 0.1)
    assert spikes.names == ("1/1", "1/2", "2/1")
    assert counts(spikes).argmax(axis=1).tolist() == [1, 3, 2]  # 0.3 / 0.1 is just under 3.


def test_samples_need_their_rate(file):
    path = file(lines(["cluster,sample"], [(n, 3 * t) for n in TICKS for t in TICKS[n]]))
    with pytest.raises(InputError, match=r"whole numbers.*--sampling-rate"):
        io.read_spikes(path, BIN)
    assert_array_equal(counts(io.read_spikes(path, BIN, sampling_rate=30_000)), COUNTS)


@pytest.mark.parametrize("start", [-1.5, 1.7e6])
def test_bins_begin_with_a_first_spike_that_is_negative_or_very_late(file, start):
    spikes = io.read_spikes(file(lines(["neuron,time"], [(n, t + start) for n, t in SPIKES])), BIN)
    assert_array_equal(counts(spikes), COUNTS[:, COUNTS.any(axis=0).argmax() :])


def test_trials(file):
    path = file("trial,neuron,time\n1,a,-0.1\n1,b,0.1\n2,a,0.0\n2,b,-0.1\n")
    assert counts(io.read_spikes(path, 0.1)).tolist() == [
        [1, 0, 0, -1, 0, 1, 0],
        [0, 0, 1, -1, 1, 0, 0],
    ]
    one = io.read_sequences(path, spikes=0.1, neurons="b")
    assert one.names == ("b/1", "b/2")
    assert counts(one).tolist() == [[0, 0, 1], [1, 0, 0]]


def test_a_short_trial_is_not_filled_up_with_silence(file):
    ends = {"short": 1, "long": 3, "nearly as long": 2.95}
    rows = [(trial, time) for trial, end in ends.items() for time in TRAINS[0] if time < end]
    spikes = io.read_sequences(file(lines(["trial,time"], rows)), spikes=BIN)
    full, short = (len(np.trim_zeros(COUNTS[0, :end], "b")) for end in (300, 100))
    assert np.diff(spikes.bounds).tolist() == [full, full, short]


def test_trials_on_one_clock_leave_out_the_pauses(file):
    rows = [(trial, 100 * trial + time) for trial in (1, 2) for time in TRAINS[0]]
    spikes = io.read_sequences(file(lines(["trial,time"], rows)), spikes=BIN)
    assert_array_equal(counts(spikes), [np.trim_zeros(COUNTS[0])] * 2)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (lines([], zip(TRAINS[0] * 3)), {}, "line 61.*not sorted.*another trial"),
        (lines([], zip(np.diff(TRAINS[0]) / 10)), {}, "intervals between spikes"),
        (lines(["time,a"], [(t / 100, t % 3 // 2) for t in range(50)]), {}, "bins already"),
        (lines(["a,b,time"], [(n, int(t), t) for n, t in SPIKES]), {}, "which neuron fired"),
        (lines(["a,b"], [(t * 7 % 1, t) for _, t in SPIKES]), {}, "holds the spike times"),
        ("neuron,time\na,0.1\na,soon\na,0.3\na,0.4\n", {}, "line 3.*'soon' is not a number"),
        ("neuron,time\na,0.1\n,0.2\na,0.3\n", {}, "line 3, column 'neuron'.*empty"),
        ("time\n0.1\ninf\n", {}, "infinite"),
        ("neuron,time\n", {}, "no spike times"),
        ("neuron,time\na,0.1\n", {"neurons": "b"}, "no neuron 'b': they are 'a'"),
        ("0.1\n0.2\n", {"bin": 0}, "positive number of seconds"),
        ("0.1\n0.2\n", {"bin": -0.1}, "positive number of seconds"),
        ("0.1\n0.2\n", {"bin": 5}, "one bin of 5 s"),
        ("0.1\n0.2\n", {"bin": 1e-12}, "bins are past the limit"),
        ("0.1\n0.2\n", {"sampling_rate": 0}, "--sampling-rate must be a positive"),
    ],
)
def test_refusals(file, text, options, message):
    with pytest.raises(InputError, match=message):
        io.read_spikes(file(text), **{"bin": BIN} | options)


def test_options_that_do_not_go_together(file):
    with pytest.raises(InputError, match="--bins does not go with --spikes"):
        io.read_sequences(file("0.1\n"), spikes=BIN, bins=2)
    with pytest.raises(InputError, match="--neurons needs --spikes"):
        io.read_sequences(file("0.1\n"), neurons="a")
