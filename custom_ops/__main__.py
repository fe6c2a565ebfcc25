"""Write the C++ declarations of custom ops: python -m graphferry.custom_ops HEADER [PLUGIN.py]"""

import argparse
import runpy
from pathlib import Path

from graphferry.custom_ops.catalog import OPS
from graphferry.custom_ops.header import cpp_header


def main() -> None:
    parser = argparse.ArgumentParser("python -m graphferry.custom_ops")
    parser.add_argument("header", type=Path, help="the file to write")
    parser.add_argument("plugin", nargs="?", help="a file that registers ops; without it, our own ops")
    arguments = parser.parse_args()

    left_out = set()
    if arguments.plugin:
        left_out = set(OPS)
        runpy.run_path(arguments.plugin)
    arguments.header.write_text(cpp_header(op for name, op in OPS.items() if name not in left_out))


if __name__ == "__main__":
    main()
