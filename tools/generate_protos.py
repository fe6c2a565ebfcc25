"""Write the descriptor set and the stub of every schema in protos/: generate_protos.py [OUT]."""

import re
import sys
from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc

PROTOS = Path(__file__).resolve().parents[1] / "protos"


def generate(out: Path) -> None:
    for schema in sorted(PROTOS.glob("*.proto")):
        descriptors = out / f"{schema.stem}.binpb"
        flags = [
            f"-I{PROTOS}",
            f"-I{files('grpc_tools') / '_proto'}",  # protobuf's own schemas
            "--include_imports",
            f"--descriptor_set_out={descriptors}",
            f"--pyi_out={out}",
        ]
        if protoc.main(["protoc", *flags, schema.name]):
            sys.exit(f"protoc refused {schema}")
        stub = (out / f"{schema.stem}_pb2.pyi").replace(out / f"{schema.stem}.pyi")
        # protoc takes our other schemas for top-level modules.
        stub.write_text(
            re.sub(r"(?m)^import (\w+)_pb2", r"from graphferry.protos import \1", stub.read_text())
        )


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if len(sys.argv) > 1 else PROTOS)
