import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from canonode.errors import InputError
from canonode.reading.graph_reader import read_graph
from canonode.tables.text import delimited
from canonode.tables.text.dialect import Dialect

CLEAN = "source,target,weight\nZoë,José,1.5\nJosé,Ann,2\nAnn,Bo,1234.5\n"
EDGES = {("José", "Zoë"): 1.5, ("Ann", "José"): 2, ("Ann", "Bo"): 1234.5}
GERMAN = CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("1.5", "1,5")


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("edges.csv", text)
    return packed.getvalue()


SAME_GRAPH = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "colons": CLEAN.replace(",", "::"),
    "aligned": "".join(f"  {line}  \n" for line in CLEAN.replace(",", " \t  ").splitlines()),
    "decimal commas": GERMAN,
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "declared delimiter": "sep=;\n" + GERMAN,
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "space before a quote": CLEAN.replace(",1234.5", ', "1,234.5"'),
    "single quotes": "".join("'" + line.replace(",", "','") + "'\n" for line in CLEAN.splitlines()),
    "BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-be"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "comments": '# made "today, by, us\n%another\n'
    + CLEAN.replace("\nAnn", "\n# a, b, c\n#x\nAnn")
    + "% end",
    "header as a comment": "# Nodes: 4\n# " + CLEAN,
    "title": "Our network\n\n" + CLEAN,
    "padded title": "Our network,,\n,,\n" + CLEAN,
    "title as wide as the table": "Our network, exported today, by us\n" + CLEAN,
    "title over spaces": "Our little network\n" + CLEAN.replace(",", " "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "header case and spaces": CLEAN.replace("source,target,weight", " SOURCE , Target ,Weight ").replace(
        ",J", ", J"
    ),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": CLEAN.replace("5\n", "5,\n"),
    "joined files": CLEAN.replace("\nAnn", "\nsource,target,weight\nAnn"),
    "row numbers": ",source,target,weight\n0,Zoë,José,1.5\n1,José,Ann,2\n2,Ann,Bo,1234.5\n",
    "R row names": '"from" "to" "weight"\n"1" "Zoë" "José" 1.5\n"2" "José" "Ann" 2\n"3" "Ann" "Bo" 1234.5\n',
    "columns reversed": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "no header": CLEAN.partition("\n")[2],
    "NetworkX": "Zoë José {'weight': 1.5}\nJosé Ann {'a': 1, 'weight': 2}\nAnn Bo {'weight': 1234.5}\n",
    "totals": CLEAN + "Total,,1238\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("form", SAME_GRAPH)
def test_every_form_gives_the_clean_graph(form, write, edges_of):
    graph = read_graph(write(SAME_GRAPH[form], "edges.zip" if form == "zip" else "edges.txt"))
    assert edges_of(graph) == EDGES
    assert graph.ids.tolist() == ["Ann", "Bo", "José", "Zoë"]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("1,2\n3,4\n", "1 2 3 4"),
        ("1 2\n", "1 2"),
        ("[[東京2020]],b\nb,c\n", "[[東京2020]] b c"),
        ("ann,bo\ncy,di\n", "ann bo cy di"),
        ("ann,bo\nbo,cy\n", "ann bo cy"),
        ("node1,node2\nnode3,node4\n", "node1 node2 node3 node4"),
        ("user1,item1\nuser2,item2\n", "item1 item2 user1 user2"),
        ("from,to\nto,the\nthe,from\n", "from the to"),
        ("source,target\nsource,a\na,sink\n", "a sink source"),
        ("#made today\na b\nb c\n", "a b c"),
        ("#tag,b\nb,c\n", "#tag b c"),
        ("10.0.0.1,10.0.0.2,tcp,x\n", "10.0.0.1 10.0.0.2"),
        ("id,parent_id,kind\n1,2,x\n3,2,y\n", "1 2 3"),
        ("user,group,valid_from,valid_to\na,b,2020-01-01,2021-01-01\n", "a b"),
        ("a likes b\nb likes c\nc hates a\n", "a b c"),
        ("NA,x\n1,2\n3,4\n", "1 2 3 4 NA x"),
        ("#rust,#go\n#go,#c\n# a comment\n", "#c #go #rust"),
        ("cited,citing\n1,2\n", "1 2"),
        ("wer,wen\n1,2\n", "1 2"),
        ("node1,node2\nann,bo\n", "ann bo"),
        ("protein_a,protein_b\nTP53,MDM2\n", "MDM2 TP53"),
        ("wer,wen\nu1,u2\nu2,u3\n", "u1 u2 u3"),
        ("# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n", "1 2"),
        ("% sym unweighted\n% 2 3 3\n1 2\n#3 4\n2 3\n", "1 2 3"),
        ("Our graph\n1\t2\n2 3\n3\t1\n", "1 2 3"),
    ],
)
def test_the_first_edge_is_kept_and_a_header_is_not(text, ids, write):
    assert read_graph(write(text)).ids.tolist() == ids.split()


def test_a_doubtful_first_row_is_noted_and_can_be_settled(write):
    edges = write("wer,wen\nann,bo\nbo,cy\n")
    assert "took the first row ('wer', 'wen') for an edge" in read_graph(edges).notes[0]
    assert read_graph(edges, header=True).n_nodes == 3
    assert read_graph(edges, source="wer").n_nodes == 3
    assert read_graph(edges, write("id,x\nann,1\nbo,2\ncy,3\n", "nodes.csv")).n_nodes == 3
    assert read_graph(write("source,target\na,b\n"), header=False).n_nodes == 4


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Москва столица", "Новосибирск", "Екатеринбург город", "Нижний Новгород"]),
        ("cp932", ["東京都のまち", "大阪府のまち", "こんにちは世界", "さようなら"]),
        ("cp1250", ["Łódź", "Białystok", "Gdańsk", "Wrocław"]),
        ("cp1252", ["Señor", "Müller", "Français", "l’été"]),
    ],
)
def test_legacy_encodings_are_guessed_with_a_note(encoding, words, write):
    text = "source,target\n" + "".join(f"{a},{b}\n" for a in words for b in words)
    graph = read_graph(write(text.encode(encoding)))
    assert set(graph.ids) == set(words)
    assert "guessed" in graph.notes[0]


def test_options_override_the_guesses(write, edges_of):
    path = write("Łódź!Kraków!1,250\n".encode("cp1250"))
    graph = read_graph(path, delimiter="!", encoding="cp1250", decimal=",")
    assert edges_of(graph) == {("Kraków", "Łódź"): 1.25}


def test_an_ambiguous_comma_follows_the_delimiter_and_is_noted(write, edges_of):
    for text, weight in (("a;b;1,250\n", 1.25), ('a,b,"1,250"\n', 1250)):
        graph = read_graph(write(text))
        assert edges_of(graph) == {("a", "b"): weight}
        assert any("--decimal" in note for note in graph.notes)


def test_decimal_commas_are_recorded_on_the_node_columns(write):
    nodes = write("id;height;pay;latitude\na;1,8;1.250;52.5\nb;1,65;2.000;48.1\n", "nodes.csv")
    schema = read_graph(write("a,b\n"), nodes).columns.schema
    assert [field.metadata for field in schema] == [{b"decimal": b","}, {b"decimal": b","}, None]


def test_quotes_in_cells(write):
    text = 'id\tbio\na\t"Weird Al" sings\nb\t"unclosed\nc\t5" tall\n'
    bios = read_graph(write("a,b\nb,c\n"), write(text, "nodes.tsv")).columns["bio"]
    assert bios.to_pylist() == ['"Weird Al" sings', '"unclosed', '5" tall']
    text = 'id,bio\na,"one\n# two\n\nthree"\nb,"say \\"hi\\", ok"\n'
    bios = read_graph(write("a,b\n"), write(text, "nodes.csv")).columns["bio"]
    assert bios.to_pylist() == ["one\n# two\n\nthree", 'say "hi", ok']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target\n# note\n\na,b\nc,d,oops\n", r"line 5.*'oops'"),
        ("source,target,weight\na,b,1\nc,d\n", r"line 3.*'c', 'd'"),
        ("source,target\na,b,c\nd,e,f\n", r"line 2.*'c'"),
        ("1,2,3\n1,3\n2,3\n3,4\n", r"line 2.*line 1 has 3"),
        ('source,target\na,b\nc,"d\ne,f\n', r"line 3.*never closes"),
        ('source,target,weight\n"a\nb",c,1\n\nc,d,-2\n', r"line 5.*'-2'"),
        ("Title\n\nsource,target,weight\na,b,heavy\n", r"line 4.*'heavy'"),
        ("1 2 0.5\n2 3 heavy\n3 4 2\n", r"line 2.*'heavy'"),
        ("source,target,weight\na,b,inf\n", r"line 2.*'inf'"),
        ("source,target\na,b\nc,\n", r"line 3.*both ends"),
        ("source,weight\na,1\nb,2\n", "no two for the ends"),
        ("name\nann\nbo\n", "has 1 column"),
        ("0,1,0,1\n0,0,1,0\n1,0,0,0\n0,0,1,0\n", "adjacency matrix"),
        ("", "is empty"),
        (" \n\n# nothing\n", "is empty"),
        ("source,target\n", "is empty"),
        ("source,target\na,a\n", "only the node 'a'"),
        pytest.param("é,è\n".encode() * 4000 + b"x,\xff\n", r"line 4001.*not UTF-8", id="late stray byte"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x01", "not UTF-8 text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "truncated"),
    ],
)
def test_errors_name_the_file_the_line_and_the_value(content, message, write):
    with pytest.raises(InputError, match=rf"edges\.csv.*{message}"):
        read_graph(write(content))


def test_a_large_file_parsed_from_disk_reads_the_same(write, edges_of, monkeypatch):
    monkeypatch.setattr(delimited, "_LARGE_BYTES", 0)
    assert edges_of(read_graph(write(CLEAN))) == EDGES
    with pytest.raises(InputError, match="line 3"):
        read_graph(write(CLEAN.replace(",2", ",-2")))


CELLS = st.text("ab ,;\t\"'\n#%é\\", min_size=1, max_size=5).filter(lambda cell: cell == cell.strip())


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8), st.sampled_from(",;\t|"))
@example([("\\", ";"), (";;", ";\\")], ",")
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, edges_of, pairs, delimiter):
    rows = [("source", "target"), ("x", "y"), *pairs]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    assert [tuple(record.cells) for record in Dialect(delimiter).records(text.getvalue())] == rows
    path = tmp_path_factory.mktemp("csv") / "edges.csv"
    path.write_bytes(text.getvalue().encode())
    assert set(edges_of(read_graph(path))) == {tuple(sorted(row)) for row in rows[1:] if row[0] != row[1]}
