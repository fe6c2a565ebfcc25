from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Model(_message.Message):
    __slots__ = ("pieces", "training")
    PIECES_FIELD_NUMBER: _ClassVar[int]
    TRAINING_FIELD_NUMBER: _ClassVar[int]
    pieces: _containers.RepeatedCompositeFieldContainer[Piece]
    training: Training
    def __init__(self, pieces: _Optional[_Iterable[_Union[Piece, _Mapping]]] = ..., training: _Optional[_Union[Training, _Mapping]] = ...) -> None: ...

class Piece(_message.Message):
    __slots__ = ("text", "score", "type")
    class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        NORMAL: _ClassVar[Piece.Type]
        UNKNOWN: _ClassVar[Piece.Type]
        CONTROL: _ClassVar[Piece.Type]
        USER_DEFINED: _ClassVar[Piece.Type]
        UNUSED: _ClassVar[Piece.Type]
        BYTE: _ClassVar[Piece.Type]
    NORMAL: Piece.Type
    UNKNOWN: Piece.Type
    CONTROL: Piece.Type
    USER_DEFINED: Piece.Type
    UNUSED: Piece.Type
    BYTE: Piece.Type
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    text: bytes
    score: float
    type: Piece.Type
    def __init__(self, text: _Optional[bytes] = ..., score: _Optional[float] = ..., type: _Optional[_Union[Piece.Type, str]] = ...) -> None: ...

class Training(_message.Message):
    __slots__ = ("algorithm", "byte_fallback")
    class Algorithm(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNIGRAM: _ClassVar[Training.Algorithm]
        BPE: _ClassVar[Training.Algorithm]
        WORD: _ClassVar[Training.Algorithm]
        CHAR: _ClassVar[Training.Algorithm]
    UNIGRAM: Training.Algorithm
    BPE: Training.Algorithm
    WORD: Training.Algorithm
    CHAR: Training.Algorithm
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    BYTE_FALLBACK_FIELD_NUMBER: _ClassVar[int]
    algorithm: Training.Algorithm
    byte_fallback: bool
    def __init__(self, algorithm: _Optional[_Union[Training.Algorithm, str]] = ..., byte_fallback: _Optional[bool] = ...) -> None: ...
