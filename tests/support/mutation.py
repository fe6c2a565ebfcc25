"""Random damage to bytes, protobuf messages and JSON. The last two reach past a parser's first checks."""

import contextlib
import json

from google.protobuf.message_factory import GetMessageClass

NUMBERS = (0, 1, -1, 2, 3, 7, 64, 255, 4096, 2**20, 2**31 - 1, -(2**31), 2**40, 2**63 - 1)
TEXTS = ("", ":", "^", "a:9", "../x", "\0", "é" * 300, "%0", "0")


def in_bytes(random, data):
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 8))):
        at, length = random.randint(0, len(data)), random.choice((1, 1, 4, 8, 40))
        other = random.randint(0, len(data))
        match random.randrange(7):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[other : other + length]
            case 3:
                data[at : at + length] = random.choice(NUMBERS).to_bytes(8, "little", signed=True)[:length]
            case _:
                data[at : at + 1] = bytes([random.choice([random.randrange(256), *b"\0\xff0129"])])
    return bytes(data)


def in_message(random, message):
    """Change the message in place."""
    messages, texts = [message], [*TEXTS]
    for part in messages:
        for field, value in part.ListFields():
            items = value.values() if _is_map(field) else value if field.is_repeated else [value]
            texts += [item for item in items if isinstance(item, str)]
            messages += [item for item in items if hasattr(item, "ListFields")]
    for _ in range(random.choice((1, 1, 2, 5))):
        target = random.choice(messages)
        present = [field for field, _ in target.ListFields()]
        fields = present if present and random.random() < 0.7 else target.DESCRIPTOR.fields
        if fields:
            with contextlib.suppress(TypeError, ValueError):  # a number that the field cannot hold
                _change(random, target, random.choice(fields), texts, messages)
    return message


def _is_map(field):
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _change(random, target, field, texts, messages):
    held = getattr(target, field.name)
    if random.random() < 0.15:
        return target.ClearField(field.name)
    if _is_map(field):
        return held.pop(random.choice(sorted(held)), None) if held else None
    if field.is_repeated and held and random.random() < 0.5:
        del held[random.randrange(len(held))]
    if field.message_type:
        value = GetMessageClass(field.message_type)()
        value.CopyFrom(random.choice([value, *(m for m in messages if type(m) is type(value))]) or value)
    elif field.type in (field.TYPE_STRING, field.TYPE_BYTES):
        value = random.choice(texts) if field.type == field.TYPE_STRING else random.choice(texts).encode()
    else:
        value = random.choice(NUMBERS) if field.type != field.TYPE_BOOL else random.random() < 0.5
    if field.is_repeated:
        return held.insert(random.randint(0, len(held)), value)
    return held.CopyFrom(value) if field.message_type else setattr(target, field.name, value)


def in_json(random, data):
    document = json.loads(data)
    places = [(document, key) for key in document]
    for holder, key in places:
        if isinstance(value := holder[key], dict | list):
            places += [(value, inner) for inner in (value if isinstance(value, dict) else range(len(value)))]
    changes = [(random.choice(places), random.choice(places)) for _ in range(random.choice((1, 1, 3)))]
    for (holder, key), (other, other_key) in changes:
        alike = [holder[key], *(h[k] for h, k in places if k == key)]
        choices = [NUMBERS, TEXTS, (None, [], {}, 0.5, True), alike, alike, [other[other_key]]]
        holder[key] = json.loads(json.dumps(random.choice(random.choice(choices))))
        places = [(h, k) for h, k in places if h is not holder or k != key]
    return json.dumps(document).encode()
