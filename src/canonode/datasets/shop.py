"""The demo's generated tables: a shop's products in six departments, and what was bought together."""

import csv
import io
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple


class _Department(NamedTuple):
    goods: dict[str, int]  # with a typical price
    styles: str
    tags: str


class _Product(NamedTuple):
    sku: str
    title: str
    price: str
    rating: str
    tags: str
    released: str
    department: str


class Tables(NamedTuple):
    """The text of two CSV files."""

    products: str
    bought_together: str


# Some goods and tags are in several departments, so that the columns alone do not give the groups away.
_DEPARTMENTS = {
    "Camping": _Department(
        {"tent": 180, "sleeping bag": 90, "stove": 55, "lantern": 28, "knife": 35, "kettle": 22, "mat": 45},
        "Ultralight,Waterproof,Folding,Four-season,Titanium",
        "outdoor,travel,hiking,summer",
    ),
    "Coffee": _Department(
        {"grinder": 85, "kettle": 60, "scale": 40, "dripper": 22, "milk jug": 16, "mug": 12, "brush": 7},
        "Ceramic,Pour-over,Barista,Insulated,Copper",
        "espresso,breakfast,countertop,dishwasher safe",
    ),
    "Cycling": _Department(
        {"helmet": 70, "pump": 30, "saddle": 55, "lock": 40, "gloves": 25, "lamp": 32, "bottle": 9},
        "Carbon,Reflective,Gravel,Folding,Waterproof",
        "outdoor,commuting,fitness,repair",
    ),
    "Garden": _Department(
        {"spade": 35, "hose": 30, "shears": 24, "planter": 28, "gloves": 9, "pump": 75, "lantern": 20},
        "Galvanised,Long-handled,Solar,Ceramic,Frost-proof",
        "outdoor,plants,summer,balcony",
    ),
    "Baking": _Department(
        {"loaf tin": 14, "whisk": 9, "rolling pin": 18, "mixer": 220, "scale": 22, "brush": 6, "mat": 12},
        "Non-stick,Silicone,Enamel,Beech,Copper",
        "bread,pastry,countertop,dishwasher safe",
    ),
    "Painting": _Department(
        {"easel": 80, "canvas": 15, "palette": 11, "sketchbook": 13, "brush": 10, "knife": 8, "lamp": 48},
        "Watercolour,Acrylic,Studio,Beech,Linen",
        "art,paper,travel,school",
    ),
}
_SHARED_STYLES = ["Classic", "Everyday", "Premium", "Steel", "Compact"]
_SHARED_TAGS = ["gift", "sale", "bestseller", "recycled"]
_COLOURS = ["black", "white", "grey", "green", "red", "blue", "sand", "yellow"]
_PRODUCTS_EACH = 80
_ORDERS = 2600
_SAME_DEPARTMENT = 0.8


def generate_tables() -> Tables:
    rng = random.Random(0)
    departments = list(_DEPARTMENTS) * _PRODUCTS_EACH
    rng.shuffle(departments)
    titles: set[str] = set()
    products = [_product(f"P{1001 + n}", name, titles, rng) for n, name in enumerate(departments)]
    pairs = [(*pair, orders) for pair, orders in sorted(_orders(products, rng).items())]
    return Tables(_as_csv(_Product._fields, products), _as_csv(("sku_a", "sku_b", "weight"), pairs))


def _product(sku: str, name: str, titles: set[str], rng: random.Random) -> _Product:
    department = _DEPARTMENTS[name]
    good, typical_price = rng.choice(list(department.goods.items()))
    styles = department.styles.split(",") + _SHARED_STYLES
    while (title := f"{rng.choice(styles)} {good} in {rng.choice(_COLOURS)}") in titles:
        pass
    titles.add(title)

    def mostly(value: str, gap: str = "") -> str:
        return value if rng.random() > 0.08 else gap

    return _Product(
        sku=sku,
        title=title,
        price=mostly(f"{int(typical_price * rng.uniform(0.6, 1.6))}.99", "N/A"),
        rating=mostly(f"{rng.triangular(2.5, 5, 4.5):.1f}"),
        tags=mostly("|".join(rng.sample(department.tags.split(",") + _SHARED_TAGS, rng.randint(1, 3)))),
        released=mostly(str(date(2020, 1, 1) + timedelta(rng.randrange(5 * 365)))),
        department=name,
    )


def _orders(products: list[_Product], rng: random.Random) -> Counter[tuple[str, ...]]:
    """How often each pair was in one order. A few products sell far more than the rest."""
    popularity = {product: rng.lognormvariate(0, 0.8) for product in products}
    shelves = {name: [p for p in products if p.department == name] for name in _DEPARTMENTS}

    def pick(among: list[_Product]) -> _Product:
        return rng.choices(among, [popularity[product] for product in among])[0]

    orders: Counter[tuple[str, ...]] = Counter()
    for first in rng.choices(products, list(popularity.values()), k=_ORDERS):
        second = pick(shelves[first.department] if rng.random() < _SAME_DEPARTMENT else products)
        if first != second:
            orders[tuple(sorted((first.sku, second.sku)))] += 1
    return orders


def _as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
