import pytest

from canonode import CanonodeWarning, read_graph, read_vectors
from canonode.files.unpacking import read_content
from canonode.tables.options import Options
from canonode.tables.text.decoding import BLOCK_BYTES, decode
from canonode.tables.text.text_pieces import spool_text

TOWNS = "Москва,Новосибирск\nЕкатеринбург,Нижний Новгород\n"
PLAIN = "".join(f"user{n},item{n}\n" for n in range(20_000))
LATE = [
    *(
        (name, "José,Müller\n")
        for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    ),
    ("cp1252", "José,Müller\n"),
    ("cp1250", "Łódź,Białystok\nGdańsk,Wrocław\n"),
    ("cp1251", TOWNS),
    ("cp932", "東京都のまち,大阪府のまち\nこんにちは世界,さようなら\n"),
    ("gbk", "北京市,上海市\n中华人民共和国,广东省\n"),
]
GRAPHML = (
    '<?xml version="1.0" encoding="{}"?><graphml><graph><edge source="{}" target="b"/></graph></graphml>'
)


@pytest.mark.parametrize(("name", "rows"), LATE)
def test_letters_far_into_a_file_tell_its_encoding_whole_or_in_pieces(name, rows, write, tmp_path):
    text = PLAIN + rows * 3
    path = write(text.encode(name))
    data, encoding = decode("edges.csv", path.read_bytes(), None)
    assert data.decode() == text
    assert encoding.guessed != name.startswith("utf")
    table = spool_text(read_content(path), Options(), tmp_path / "spool", 50_001).build(False)
    assert [column[-1].as_py() for column in table.columns] == rows.splitlines()[-1].split(",")
    assert table.notes == encoding.notes(str(path))


@pytest.mark.parametrize("name", ["Muñoz", "Søren", "São Paulo", "£5", "O’Neil", "Crème", "20°"])
def test_a_lone_accent_is_western(name):
    text = f"id,age\n{name},3\nBob,4\nAnna,9\n"
    assert decode("nodes.csv", text.encode("cp1252"), None)[0].decode() == text


@pytest.mark.parametrize("before", range(4))
def test_a_letter_across_two_blocks_is_still_utf8(before):
    data = (PLAIN[: 2 * BLOCK_BYTES - before] + "😀" + PLAIN).encode()
    assert decode("edges.csv", data, None) == (data, ("UTF-8", False))


@pytest.mark.parametrize(
    ("declared", "stored", "node"),
    [
        ("ISO-8859-15", "iso8859-15", "€œ"),
        ("windows-1257", "cp1257", "Rīga"),
        ("Shift_JIS", "cp932", "東京"),
        ("UTF-8", "utf-16", "José"),
        ("UTF-16", "utf-8", "José"),
    ],
)
def test_graphml_is_read_as_declared_unless_it_was_saved_otherwise(declared, stored, node, write):
    graph = read_graph(write(GRAPHML.format(declared, node).encode(stored), "g.graphml"))
    assert set(graph.ids) == {node, "b"}
    assert "guessed" not in " ".join(graph.notes)


def test_a_guess_is_noted_for_json_and_for_vectors(write):
    towns = TOWNS.replace("\n", ",").split(",")[:4]
    records = "".join(f'{{"source": "{a}", "target": "{b}"}}\n' for a in towns for b in towns)
    graph = read_graph(write(records.encode("cp1251"), "edges.jsonl"))
    assert set(graph.ids) == set(towns)
    assert "guessed cp1251" in " ".join(graph.notes)
    lines = "4 2\n" + "".join(f"{town} 0.5 1.5\n" for town in towns)
    with pytest.warns(CanonodeWarning, match="guessed cp1251"):
        assert read_vectors(write(lines.encode("cp1251"), "v.txt")).ids.tolist() == towns
    for name in ("utf-8-sig", "utf-16"):
        assert read_vectors(write(lines.encode(name), "v.txt")).ids.tolist() == towns


def test_utf8_with_an_early_stray_byte_is_not_read_in_silence(write):
    graph = read_graph(write("é,è\nà,ü\n".encode() + b"x,\xff\n"))
    assert "is not UTF-8; guessed" in graph.notes[0]
