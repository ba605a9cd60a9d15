"""Second files: they are read as the first was, with the streams that a fit needs."""

from pathlib import Path

import numpy as np
import pytest

from baytree import context


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def write_log(name, n, warmth, seed):
    """It runs one step after it was warm, if the light was on two steps before."""
    rng = np.random.default_rng(seed)
    light, heat = rng.integers(2, size=n), rng.normal(warmth, size=n).round(3)
    moves = np.where(np.roll(light, 2) & (np.roll(heat, 1) >= 0), "r", "s")
    write(name, "\n".join(["light,heat,move", *map("{},{},{}".format, light, heat, moves)]))
    return moves, light, heat


def test_a_second_file_is_cut_at_the_edges_of_the_first(baytree):
    write_log("cold.csv", 200, -2, 0)
    write_log("warm.csv", 200, 2, 1)
    write_log("new.csv", 50, 3, 2)
    found = baytree("score cold.csv warm.csv --column heat --bins 2 --json").json()
    first, second = (note for note in found["notes"] if "cut at" in note)
    assert first == second
    line = "classify new.csv --train cold.csv warm.csv --column heat --bins 2 --json"
    assert baytree(line).json()["probabilities"][0][1] > 0.999


def test_columns_of_both_files(baytree, refusal):
    moves, light, heat = write_log("a.csv", 300, 0, 0)
    later, later_light, later_heat = write_log("b.csv", 60, 1, 1)
    edge = np.sort(heat)[150]
    fit = context.fit(moves, 2, given={"light": light, "heat": heat >= edge})
    given = {"light": later_light, "heat": later_heat >= edge}
    wanted = fit.score([later], given=given).log_probability[0]
    options = "--column move --given light --given heat --bins 2 --depth 2"
    first = f"a.csv b.csv {options} --save fit.bt --predictor small.bt"
    for files, model in [
        (first, fit),
        ("fit.bt b.csv", fit),
        ("small.bt b.csv --given light,heat --bins 2", fit.predictor()),
    ]:
        found = baytree(f"score {files} --json").json()["log_probability"]
        assert found == pytest.approx(model.score([later], given=given).log_probability)
    for files in f"a.csv b.csv {options}", "fit.bt b.csv":
        assert baytree(f"predict {files} --json").json()["log_loss"] == pytest.approx(-wanted / 60)
    found = baytree("predict fit.bt b.csv --continues --json").json()
    assert found["log_loss"] == pytest.approx(fit.log_loss(later, given=given))
    found = baytree(f"predict a.csv {options} --json").json()
    assert found["probabilities"] == pytest.approx(fit.predict())
    drawn = baytree("simulate fit.bt --given light=b.csv --given heat=b.csv --seed 0").out
    assert drawn.strip() == fit.simulate(60, given=given, rng=0)
    assert "--given light=FILE --given heat=FILE" in refusal("simulate fit.bt")
    assert "is an input" in refusal("simulate fit.bt --given light=b.csv --out b.csv")
    assert "only score takes" in refusal("predict small.bt b.csv")
    write("dark.csv", "heat,move\n1,r\n2,s\n")
    assert "'light'" in refusal("score fit.bt dark.csv")


def test_streams_in_files_of_their_own(baytree, refusal):
    streams = np.random.default_rng(0).integers(2, size=(4, 200))
    for name, bits in zip(["lamp", "wind", "lamp2", "wind2"], streams, strict=True):
        write(f"{name}.txt", "".join(map(str, bits)))
        write(f"after_{name}.txt", "".join(map(str, np.roll(bits, 1))))
    baytree("context after_lamp.txt --given lamp.txt --given wind.txt --depth 1 --save fit.bt")
    for given in "lamp2.txt --given wind2.txt", "wind.txt --given lamp2.txt":
        found = baytree(f"predict fit.bt after_lamp2.txt --given {given} --json").json()
        assert found["log_loss"] < 0.05
    assert "also reads 'lamp', 'wind'" in refusal("score fit.bt after_lamp2.txt")
    assert "first save a fit" in refusal("score after_lamp.txt after_lamp2.txt --given lamp.txt")
    baytree("context song.txt --save plain.bt")
    assert "made without it" in refusal("score plain.bt song.txt --given lamp.txt")


def test_a_covariate_of_each_row_and_a_period(baytree, refusal):
    rows = [f"{age + 0.5},{'a,a,a' if age < 30 else 'b,a,b'}" for age in range(60)]
    write("wide.csv", "\n".join(["age,t1,t2,t3", *rows]))
    write("two.csv", "age,t1,t2,t3\n40.1,b,a,b\n41.2,a,a,a\n")
    line = "score wide.csv two.csv --columns t1:t3 --given age --bins 2 --save fit.bt --json"
    usual, odd = baytree(line).json()["log_probability"]
    assert usual > -1 > -3 > odd
    assert baytree("simulate fit.bt --given age=1 --seed 0").out == "bab\n"
    assert "give a second file" in refusal("predict fit.bt")
    drawn = baytree("simulate song.txt --period 3 --depth 0 --length 6 --seed 0").out
    assert drawn == "aabaab\n"


def test_errors_spell_keywords_as_options(refusal):
    assert "--beta does not go with" in refusal("score song.txt song.txt --backoff --beta 0.5")
    assert "use --start marker" in refusal("context song.txt --depth 400 --start context")
    assert "--period 9,000 is more" in refusal("context song.txt --period 9000")
    assert "--ends needs the data in memory, so not --stream" in refusal(
        "context song.txt --stream --ends"
    )
    assert "--seed must be" in refusal("simulate song.txt --seed -1")
    assert "depth=3" in refusal("context depth=3")
    write("odd.txt", "x\nso depth=3 \nx\n")
    assert "'so depth=3'" in refusal("context odd.txt --format lines --alphabet x,y")
