"""Damaged requests, which go over loopback to a server whose models return their inputs.

An answer is held to what another decoder reads from the request. A status that blames the server is a fault,
and so is an error in its log.
"""

from support.fuzzing.bodies import control, grpc_bodies, http_bodies, uploads

TARGETS = grpc_bodies.TARGETS | http_bodies.TARGETS | uploads.TARGETS | control.TARGETS
