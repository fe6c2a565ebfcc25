"""Damaged .tflite files, which are read, pruned and exported."""

import copy

import graphferry
from graphferry.exporter.tflite.reading.flatbuffer import schema
from support import mutation, recordings, tflite_files


def _places(holder):
    """Yield each dict or list in a model, with each of its keys."""
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        if holder[key] is not None:
            yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _change(random, model):
    places = [
        (holder, key) for holder, key in _places(model) if not str(key).endswith(("options_type", "2_type"))
    ]
    key = random.choice(sorted({key for _, key in places}, key=str)) if random.random() < 0.5 else None
    holder, key = random.choice([place for place in places if key in (None, place[1])])
    match holder[key]:
        case bool(flag):
            holder[key] = not flag
        case int(number):
            holder[key] = random.choice(
                [number + 1, number - 1, random.randrange(12), *mutation.NUMBERS[:12]]
            )
        case float():
            holder[key] = random.choice([0.0, -1.0, 1e-40, 3e38, float("nan"), float("inf")])
        case bytes(data):
            holder[key] = mutation.in_bytes(random, data)
        case str(text):
            enums = [members for members in schema()["enums"].values() if text in members]
            is_enum = any(
                f and f[0] == key and f[3:] for fields in schema()["tables"].values() for f in fields
            )
            if is_enum and enums:
                holder[key] = random.randrange(len(enums[0]))
            elif not key.endswith("_type"):
                holder[key] = random.choice(mutation.TEXTS)
        case list(items) if items and random.random() < 0.7:
            at = random.randrange(len(items))
            items[at : at + 1] = random.choice([[], [items[at], copy.deepcopy(random.choice(items))]])
        case _ if isinstance(holder, dict):
            holder[key] = None


def export(random, folder):
    recorded = random.choice(recordings.all_recordings(tflite_files.RECORDED))
    options = recorded.arguments(folder)
    if random.random() < 0.25:
        data = mutation.in_bytes(random, options["source"].read_bytes())
    else:
        model = tflite_files.taken_apart(recorded)
        for _ in range(random.choice((1, 1, 2, 4))):
            _change(random, model)
        data = tflite_files.put_together(model)
    options["source"].write_bytes(data)
    program = graphferry.load(options["source"], signature=options.get("signature"))
    for variable in program.variables():
        if variable.weight is not None:
            variable.numpy()
    graphferry.export(program, folder / "out", stateful=random.random() < 0.1, check=False)


TARGETS = {"tflite": export}
