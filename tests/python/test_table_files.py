"""Files and frames as people have them give the clean table, or a message that quotes no cell."""

import datetime
import traceback

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest

import tallix
from tallix import tables

OPTIONS = {"ids": ["patient"], "categories": {"country": ["DE", "NA"]}, "pad_to": 5}
CLEAN = "patient,country,age,cost,day\n007,NA,71,1200.5,2024-03-01\nZoë,DE,,80.25,\n7,,35,,2024-12-31\n"
EXPECTED = pd.DataFrame(
    {
        "patient": ["007", "Zoë", "7"],
        "country": pd.Categorical(["NA", "DE", None], ["DE", "NA"]),
        "age": [71, np.nan, 35],
        "cost": np.float32([1200.5, 80.25, np.nan]),
        "day": np.array(["2024-03-01", "NaT", "2024-12-31"], "datetime64[s]"),
    }
)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return tables.read(tmp_path / "file", **OPTIONS | options)

    return read


def assert_clean(table):
    got = table.to_pandas(ids=EXPECTED["patient"])[list(EXPECTED)]
    pd.testing.assert_frame_equal(got, EXPECTED)


EUROPEAN = (
    CLEAN.replace(",", ";").replace(".", ",").replace("2024-03-01", "1/3/2024").replace("2024-12-31", "31/12/2024")
)


@pytest.mark.parametrize(
    "content, options",
    [
        (CLEAN, {"unique": "patient"}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n").strip(), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace("patient", "PATIENT"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        ("\n" + CLEAN.replace("\nZ", "\n\n,,,,\nZ") + ",,\n \n", {}),
        (CLEAN.replace("Zoë", '"Zoe\u0308"').replace("71", "+71").replace(",,80", ",N/A,80"), {}),
        (CLEAN.replace("03-01", "03-01 00:00:00"), {}),
        (CLEAN.replace("03-01", "03-01T17:30"), {"dates": "day"}),
        (EUROPEAN, {"decimal": ",", "dates": {"day": "%d/%m/%Y"}}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        ("Export of 3 May\n" + CLEAN, {"skip_rows": 1}),
        (EXPECTED[list(EXPECTED)[::-1]].to_csv(), {}),
        (EXPECTED.assign(note="a,\nb").to_csv(index=False), {"columns": list(EXPECTED)}),
        (EXPECTED.set_axis([5, 3, 9]).to_parquet(), {}),
    ],
)
def test_a_file_gives_the_clean_table(read, content, options):
    table = read(content, **options)
    assert_clean(table)
    assert all(map(np.array_equal, jax.tree.leaves(table), jax.tree.leaves(read(CLEAN))))


@pytest.mark.parametrize(
    "content, words",
    [
        ("", "it is empty"),
        (CLEAN.encode("utf-16"), "encoding="),
        (CLEAN.encode("cp1252"), "encoding="),
        (b"PAR1 and no more", "damaged Parquet"),
        ("Export\n" + CLEAN, "skip_rows="),
        ("Export,,,,\n" + CLEAN, "skip_rows="),
        (CLEAN.partition("\n")[2], "no column 'patient'"),
        (CLEAN.replace("patient", "Patients"), "but there is 'Patients'"),
        (CLEAN.replace("cost", "age"), "two columns have the name 'age'"),
        (CLEAN.replace("1200.5", "1,200.5"), "line 2 has 6 cells"),
        (CLEAN.replace("1200.5", '"1,200.5"'), "row 1 of the column 'cost' has text"),
        (CLEAN.replace("1200.5", "1e200"), "too large for float32"),
        (CLEAN.replace("71", "1200" * 6), "beyond 64 bits"),
        (CLEAN.replace("DE", "de"), "row 2 of the column 'country' has a value that is not among"),
        (CLEAN.replace("007", "1.2E+11"), "a spreadsheet has rounded"),
        (CLEAN.replace("2024-03-01", "01/03/2024"), "row 1 of the column 'day' has text"),
        (CLEAN.replace("03-01", "03-01 17:30"), "a time of day"),
        (CLEAN.replace(",2024-03", ',"2024-03'), "quotation mark"),
        (CLEAN.replace(",", ";").replace("1200.5", "1.200").replace("80.25", "80"), "decimals or thousands"),
        (EUROPEAN, 'decimal=","'),
        (CLEAN + "Total,,106,1280.75,\n", "a total"),
        (CLEAN + CLEAN.partition("\n")[2], "more rows than pad_to"),
    ],
)
def test_a_doubtful_file_is_refused_without_a_cell(read, content, words):
    with pytest.raises(tallix.InputError, match=words) as caught:
        read(content)
    shown = "".join(traceback.format_exception(caught.value)).partition("InputError: ")[2].partition("file'")[2]
    assert shown and not any(cell in shown for cell in ("1200", "Zo", "007"))


def test_a_day_that_does_not_exist_is_refused(read):
    with pytest.raises(tallix.InputError, match="row 1 of the column 'day' has no date like %d/%m/%Y"):
        read(EUROPEAN.replace("1/3", "30/2"), decimal=",", dates={"day": "%d/%m/%Y"})


def test_an_owner_is_told_of_a_key_that_repeats(read):
    with pytest.raises(tallix.InputError, match="rows 1 and 3 have the same key"):
        read(CLEAN.replace("\n7,", "\n 007,"), unique=["patient"])


def test_a_header_alone_gives_no_rows(read):
    assert read(CLEAN.partition("\n")[0]).to_pandas().shape == (0, 5)


def test_frames_of_each_library_give_the_clean_table():
    zoned = EXPECTED.assign(day=EXPECTED["day"].dt.tz_localize("Asia/Tokyo"))
    polars = pl.from_pandas(EXPECTED.astype({"day": "datetime64[ms]"}))
    as_dict = EXPECTED.astype(object).where(EXPECTED.notna(), None).to_dict("list")
    as_dict["day"] = [datetime.date(2024, 3, 1), None, datetime.date(2024, 12, 31)]
    for frame in (EXPECTED, zoned, EXPECTED.convert_dtypes(), EXPECTED.set_index("patient"), polars, as_dict):
        assert_clean(tables.from_frame(frame, **OPTIONS))


def test_an_id_is_the_same_as_an_integer_a_float_or_text():
    def hashes(ids):
        return tables.from_frame({"id": ids}, ids="id").to_pandas()["id"][0]

    assert len({hashes([123]), hashes([123.0, None]), hashes(["123"]), hashes(["123.0"])}) == 1
    assert hashes(["0123"]) != hashes([123])


def test_categories_are_never_taken_from_the_data():
    with pytest.raises(tallix.InputError, match="categories="):
        tables.from_frame(EXPECTED, ids="patient")


def test_tables_that_number_their_categories_differently_are_matched_by_name():
    north = tables.from_frame({"code": [1, 2], "cost": [10, 200]}, categories={"code": {1: "flu", 2: "gout"}})
    south = tables.from_frame({"cost": [400.5, 30], "code": [1, 2]}, categories={"code": {1: "gout", 2: "flu"}})
    means = tallix.jit(lambda *both: tables.concat(both).group_by("code").agg(mean=("cost", "mean")))(north, south)
    assert means.to_pandas().to_numpy().tolist() == [["flu", 20], ["gout", 300.25]]
