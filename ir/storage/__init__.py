"""The file of a saved program, whose layout protos/program.proto describes."""

import struct

MAGIC = b"GFPROG\r\n"
VERSION = 2  # the newest. A file has the lowest that can hold its program, so that older releases read it
HEADER = struct.Struct("<8sIIQ")  # magic, version, the message's checksum and length
