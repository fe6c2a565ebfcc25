"""The file of a saved program, whose layout protos/program.proto describes."""

import struct

MAGIC = b"GFPROG\r\n"
VERSION = 1
HEADER = struct.Struct("<8sIIQ")  # magic, version, the message's checksum and length
