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

    ops = list(OPS.values())
    if arguments.plugin:
        runpy.run_path(arguments.plugin)
        ops = [op for op in OPS.values() if op not in ops]
    arguments.header.write_text(cpp_header(ops))


if __name__ == "__main__":
    main()
