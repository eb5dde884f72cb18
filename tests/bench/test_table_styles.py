import csv

from canonode.bench.table_styles import table_lines

ROWS = [["name", "score"], ["=1+1", "81.0 ± 0.5"], ["a|b <i>\n*c*", r"\input{x} 5% --y_z"], ["[1]", "O(N²)"]]


def test_markdown_keeps_text_as_text():
    lines = [" ".join(line.split()) for line in table_lines(ROWS, "markdown")]
    assert lines[2:4] == ["| =1+1 | 81.0 ± 0.5 |", r"| a\|b \<i\> \*c\* | \\input{x} 5% --y\_z |"]


def test_csv_holds_no_formula():
    assert list(csv.reader(table_lines(ROWS, "csv")))[1:3] == [
        ["'=1+1", "81.0 ± 0.5"],
        ["a|b <i> *c*", ROWS[2][1]],
    ]


def test_latex_runs_no_command():
    assert table_lines(ROWS, "latex")[4:7] == [
        r"=1+1 & 81.0 $\pm$ 0.5 \\",
        r"a\textbar{}b \textless{}i\textgreater{} *c* & \textbackslash{}input\{x\} 5\% -{}-y\_z \\",
        r"{}[1] & O(N$^2$) \\",
    ]
