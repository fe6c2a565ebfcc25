"""Files that are sent as a whole body or in a form, with numbers in the query."""

import json
from urllib.parse import quote

import numpy as np

from support import mutation
from support.fuzzing.bodies import echo, http_bodies

FILES = [
    *echo.STRINGS,
    b"\r\n",
    b"\r\n\r\n--",
    b"--edge",
    b"\n--edge\r\n",
    b"\r\n--edg",
    b"\x89PNG\r\n\x1a\n",
]
LEVELS = ["0.25", ".5", "3", " 1e-3 ", "-0.0", "inf"]
ODD_LEVELS = [*http_bodies.VALUES, *mutation.TEXTS, "1_0", "\u0663"]
DISPOSITIONS = [
    'name="file"',
    "name=file",
    'name="other"; filename="a;b.jpg"',
    "name=x; filename*=UTF-8''%C3%A9",
]
ODD_PARAMETERS = ["", '="', "*=", "*=a'b'%ff", "*=utf-16''a", "*=idna''%ff", "*0=a; $*=b", "*0*=a; $*1=b"]
ODD_PARAMETERS += [f"*{'9' * 5000}=a", '="' + ";" * 6000, "=\xe9", "*=a\0''b", "*=undefined''a", "*=hex''a"]
CONTENT_TYPES = ["image/png", "text/plain; charset=utf-8", "application/octet-stream"]


def _odd_parameter(random, name):
    return name + random.choice(ODD_PARAMETERS).replace("$", name)


def _form(random, files, level):
    """Return a form's content type and body, and whether they are well made."""
    parts = [(random.choice(DISPOSITIONS), file) for file in files]
    if level is not None:
        parts.insert(random.randint(0, len(parts)), ('name="level"', level.encode()))
    boundary, is_good = random.choice(["boundary=edge", 'boundary="edge"', "a=b; BOUNDARY=edge"]), False
    match random.randrange(10):
        case 0:
            boundary = _odd_parameter(random, "boundary").replace("\0", "")
        case 1 | 2:
            parts[0] = (
                random.choice(["", "name=file; "])
                + _odd_parameter(random, random.choice(["name", "filename"])),
                b"",
            )
        case _:
            is_good = True
    pieces = [f"--edge\r\nContent-Disposition: form-data; {how}\r\n\r\n".encode() + x for how, x in parts]
    body = b"\r\n".join(
        [*random.choice([[], [b"A preamble"]]), *pieces, random.choice([b"--edge--", b"--edge--\r\n"])]
    )
    # After the blank line, a file that starts as a boundary does would be one.
    is_good &= not any(file.startswith(b"--edge") for file in files)
    if random.random() < 0.3:
        body, is_good = mutation.in_bytes(random, body), False
    return f"multipart/form-data; {boundary}", body, is_good


def _elements(raw):
    while raw:
        end = 4 + int.from_bytes(raw[:4], "little")
        yield raw[4:end]
        raw = raw[end:]


def upload(random, folder):
    files = [b"".join(random.choices(FILES, k=2)) for _ in range(random.randint(1, 3))]
    files = [file.replace(b"\r\n--edge", b"") or b"a" for file in files]
    level, query = random.choice([None, random.choice(LEVELS), random.choice(LEVELS + ODD_LEVELS)]), ""
    if random.random() < 0.7:
        content_type, body, is_intact = _form(random, files, level)
    else:
        content_type, body, is_intact, files = (
            random.choice(CONTENT_TYPES),
            b"a" + files[0],
            True,
            [b"a" + files[0]],
        )
        query = "" if level is None else f"?level={quote(level)}"
        if random.random() < 0.3:
            query, is_intact = (
                query + random.choice(["?", "&", "&level", "?%ff=%", "?=", "?file=%ed%a0%80"]),
                False,
            )
    try:
        with echo.server(random) as server:
            _, answer = server.over_http(
                "POST", f"/v2/models/form/infer{query}", body, {"Content-Type": content_type}
            )
    except echo.Refused as refusal:
        assert json.loads(str(refusal))["error"]
        assert not (is_intact and level in (None, *LEVELS)), f"a good request is refused: {refusal}"
        raise

    _, outputs = http_bodies.read_tensors(answer, None, "outputs")
    rows = list(_elements(outputs["x"][2]))
    if is_intact:
        assert rows == files
        np.testing.assert_equal(
            np.frombuffer(outputs["y"][2], np.float32)[0] + 0, np.float32(level or 0.5) + 0
        )
    elif "file=" not in query:
        assert all(row in body for row in rows)


TARGETS = {"http-uploads": upload}
