import numpy as np
import pytest

from canonode.errors import InputError
from canonode.reading.graph_reader import read_graph

PAIRS = np.random.default_rng(0).integers(30, size=(60, 2)).tolist()


def table(header, row):
    rows = [
        row.format(a=a, b=b, row=i, cycle=i % 3, year=2000 + i % 9, time=1_600_000_000 + 20 * i)
        for i, (a, b) in enumerate(PAIRS)
    ]
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("header", "row", "ends"),
    [
        (",user,isbn", "{row},{a},x{b}", "{a},x{b}"),
        (",Unnamed: 0,one,two", "{row},{row},{a},{b}", "{a},{b}"),
        (",one,two", "{cycle},{a},{b}", "{a},{b}"),
        ("0,1", "n{a},n{b}", "n{a},n{b}"),
        ("", "{row},{a},{b}", "{a},{b}"),
        ("", "{time} {a} {b} 1A 2B", "{a},{b}"),
        ("timestamp,one,two", "{time},{a},{b}", "{a},{b}"),
        ("year,author1,author2", "{year},{a},{b}", "{a},{b}"),
        ("type,one,two", "t{cycle},{a},{b}", "{a},{b}"),
        ("h,r,t", "{a},{cycle},{b}", "{a},{b}"),
        ("", "{a},is_a{cycle},{b}", "{a},{b}"),
        ("a.name,type(r),b.name", "P{a},KNOWS,M{b}", "P{a},M{b}"),
        ("person1,age1,person2,age2", "{a},4{a},{b},4{b}", "{a},{b}"),
        ("user,item,day1,day2", "u{a},i{b},{cycle},{cycle}", "u{a},i{b}"),
        ("order_id,customer_id,product_id,quantity", "10{row},{a},x{b},2", "{a},x{b}"),
        ("order_id,product_id,shop_id", "o{a},p{b},{cycle}", "o{a},p{b}"),
        ("trip,km,start_station_id,end_station_id", "{row},{year},{a},{b}", "{a},{b}"),
        ("user_id,friend_id,source,sent_to_crm", "{a},{b},web,yes", "{a},{b}"),
        ("one,two,x,y", "{a}.5,{b}.5,p,q", "{a}.5,{b}.5"),
        ("", "{a} {b} {year}", "{a},{b}"),
        ("", "{a} {b} {year}0131", "{a},{b}"),
    ],
)
def test_other_columns_leave_the_graph_of_the_two_ends(header, row, ends, write, edges_of):
    expected = edges_of(read_graph(write(table("source,target", ends))))
    assert edges_of(read_graph(write(table(header, row)))) == expected


def test_a_doubtful_choice_of_ends_is_noted(write):
    path = write(table("shop,user,item", "s{cycle},u{a},i{b}"))
    assert any("took 'user' and 'item' for the ends" in note for note in read_graph(path).notes)
    assert not any("for the ends" in note for note in read_graph(path, source="user", target="item").notes)


@pytest.mark.parametrize("cell", ['"{b},{cycle}"', "{b}|{cycle}", "\"['{b}', '{cycle}']\""])
def test_lists_of_neighbours_are_not_taken_for_ids(cell, write):
    path = write(table("id,friends", "{a}," + cell))
    with pytest.raises(InputError, match="'friends' holds lists of nodes"):
        read_graph(path)
    assert read_graph(path, target="friends").n_nodes > 30


def test_a_dict_is_neighbours_by_id_or_columns_by_header(edges_of):
    expected = {("a", "b"): 1, ("a", "c"): 1, ("b", "c"): 1}
    assert edges_of(read_graph({"a": ["b", "c"], "b": ["c"]})) == expected
    assert edges_of(read_graph({"a": ["b", "c"], "b": ["a", "c"], "c": ["a", "b"]})) == expected
    assert edges_of(read_graph({"a": ["a", "a", "b"], "b": ["b", "c", "c"]})) == expected
