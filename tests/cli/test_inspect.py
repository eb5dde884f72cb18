import re
from pathlib import Path


def lines_of(outcome):
    return [re.sub(" +", " ", line.strip()) for line in outcome.out.splitlines()]


def test_it_shows_what_was_understood(run):
    Path("edges.csv").write_text("from;to;weight\na;b;1,5\na;b;1\nb;c;4\nc;c;1\nd;e;0,5\n")
    rows = ["a,1.5,x,p", "b,,x,p", "c,7.5,x,q", "d,2,x,p", "e,3,x,q", "f,4,x,"]
    Path("nodes.csv").write_text("\n".join(["name,price,shop,kind", *rows]))
    outcome = run("inspect", "edges.csv", "--nodes", "nodes.csv", "--label", "kind")
    assert {
        "nodes 6",
        "edges 3, treated as undirected",
        "weights 0.5 to 4, median 2.5",
        "degrees 0 to 2, median 1, mean 1.0",
        "components 3; the largest has 3 nodes (50.0%)",
        "isolated nodes 1, such as 'f'",
        "labels 2 values on 5 nodes: 'p' (3), 'q' (2)",
        "price number 1.5 to 7.5, 1 gap",
    } <= set(lines_of(outcome))
    for phrase in ("semicolon", "id 'name'", "dropped 1 self-loop", "merged 1 repeated edge"):
        assert phrase in outcome.out
    assert re.search(r"shop +constant +left out", outcome.out)
    assert outcome.err == ""


def test_a_bare_bipartite_graph_shows_its_sides(run):
    Path("edges.csv").write_text("user,item\n1,1\n2,1\n3,2\n")
    assert {
        "nodes 5: 3 on the side 'user' and 2 on the side 'item'",
        "weights none",
        "labels none",
        "none, so the vectors come from the edges alone",
    } <= set(lines_of(run("inspect", "edges.csv", "--bipartite")))


def test_a_graph_without_edges_has_only_isolated_nodes(run, tables):
    Path("edges.csv").write_text("source,target\nn0,n0\n")
    lines = lines_of(run("inspect", *tables))
    assert "components 60; the largest has 1 node (1.7%)" in lines
    assert "isolated nodes 60, such as 'n0', 'n1', 'n10'" in lines


def test_a_role_option_changes_what_is_shown(run, refused):
    Path("edges.csv").write_text("source,target\na,b\nb,c\n")
    Path("nodes.csv").write_text("id,shop\na,10\nb,20\nc,10\n")
    command = ("inspect", "edges.csv", "--nodes", "nodes.csv")
    assert "shop number 10 to 20" in lines_of(run(*command))
    assert "shop category 2 distinct values" in lines_of(run(*command, "--role", "shop=category"))
    assert "COLUMN=ROLE" in refused(*command, "--role", "shop")


def test_a_column_has_gaps_only_among_its_own_kind_of_node(run):
    Path("shop").mkdir()
    Path("shop/shelves.csv").write_text("id\n1\n2\n")
    Path("shop/books.csv").write_text(
        "id,price,cover,shelf_id\n1,1.5,soft,1\n2,,soft,1\n3,7.5,,2\n4,2,soft,2\n"
    )
    Path("shop/readers.csv").write_text("id,height\n1,1.5\n2,1.75\n3,1.6\n")
    Path("shop/loans.csv").write_text("reader_id,book_id\n1,1\n2,3\n3,4\n")
    assert {
        "nodes 9: 4 on the side 'books', 3 on the side 'readers' and 2 on the side 'shelves'",
        "books.price number 1.5 to 7.5, 1 gap",
        "books.cover category 1 distinct value, 1 gap",
        "readers.height number 1.5 to 1.75",
    } <= set(lines_of(run("inspect", "shop", "--key", "books.shelf_id=shelves.id")))


def test_the_end_of_a_dotted_name_is_answered_with_the_full_names(refused):
    Path("edges.csv").write_text("source,target\na,b\n")
    Path("nodes.csv").write_text("id,Artist.Name,Track.Name,Surname\na,p,q,r\nb,s,t,u\n")
    error = refused("inspect", "edges.csv", "--nodes", "nodes.csv", "--label", "name")
    assert error.endswith("Give its full name: 'Artist.Name', 'Track.Name'.")
