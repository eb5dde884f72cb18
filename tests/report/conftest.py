import base64
import html
import json
import re

import numpy as np
import pytest


@pytest.fixture(scope="session")
def read_page():
    """Gives a report's visible text, and the data of its map with the arrays unpacked."""

    def read_page(path):
        page = path.read_text(encoding="utf-8")
        data = json.loads(re.search(r'application/json">(.*?)</script>', page, re.DOTALL)[1])
        for name, dtype in (("places", "<f4"), ("nearest", "<u2"), ("hundredths", "i1")):
            data[name] = np.frombuffer(base64.b64decode(data[name]), dtype).reshape(len(data["ids"]), -1)
        for colouring in data["colourings"]:
            colouring["codes"] = np.frombuffer(base64.b64decode(colouring["codes"]), "<i4")
        data["colourings"] = {colouring["title"]: colouring for colouring in data["colourings"]}
        body = page.partition("<body>")[2].partition("<script")[0]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split()), data

    return read_page
