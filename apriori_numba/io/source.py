"""From a path or a file object to bytes or lines, which are read only once, as a pipe requires."""

import bz2
import codecs
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from .. import memory
from ..checks import check_path
from ..exceptions import Arguments, InputError

type Origin = str | os.PathLike[str] | IO[bytes]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
HEAD_ROWS = 1000
"""The number of lines or rows from which a file's structure is inferred."""
BLOCK_BYTES = 2**22
_HEAD_BYTES = 2**18
_COMPRESSION_SUFFIXES = (".gz", ".zst", ".bz2", ".xz", ".zip")
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": lambda stream: pa.input_stream(stream, "gzip"),
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.input_stream(stream, "zstd"),
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_FORMAT_SIGNATURES = {
    rb"PAR1\x15": ".parquet",
    rb"\xd0\xcf\x11\xe0": ".xls",
    rb'(\xef\xbb\xbf)?\s*(\[\s*[\[{]|\{\s*"[^"]*"\s*:)': ".json",
}
"""For a pipe, which has no suffix."""
_LINE = re.compile(rb"[^\r\n]*(\r\n?|\n)|[^\r\n]+")
_LIBRARY_ERRORS = (
    OSError,
    EOFError,
    pa.ArrowException,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)
MEMORY_SUGGESTION = (
    "Select fewer columns, or read it with Dask and pass that to an.from_dask, which keeps each "
    "basket whole."
)


class _PeekableStream(io.RawIOBase):
    """A binary stream that can look ahead, fills every read, and counts the bytes consumed."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._buffer, self.position = stream, b"", 0

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        while len(self._buffer) < size and (data := self._stream.read(size - len(self._buffer))):
            self._buffer += data
        return self._buffer[:size]

    def read(self, size: int = BLOCK_BYTES) -> bytes:
        data, self._buffer = self.peek(size), self._buffer[size:]
        self.position += len(data)
        return data


@dataclass
class Source:
    """An open, decompressed file."""

    name: str
    suffix: str
    """Names the format, under any compression."""
    stream: _PeekableStream
    path: Path | None = None
    """Set if a library can open the uncompressed file, or the directory, itself."""
    estimate_size: Callable[[], float] | None = None
    """For a compressed file: the size of its content, as far as the bytes read so far show."""

    def read(self, size: int, bytes_per_byte: float = 1) -> bytes:
        """Read `size` bytes, unless the whole content would exceed the free memory."""
        data = self.stream.read(size)
        if self.estimate_size:
            require_memory(self.name, bytes_per_byte * self.estimate_size())
        return data

    def read_all(self, bytes_per_byte: float = 1) -> bytes:
        """Read the remaining bytes, each of which will take `bytes_per_byte` once it is parsed."""
        if self.path:
            require_memory(self.name, bytes_per_byte * self.path.stat().st_size)
        content = b"".join(iter(lambda: self.read(BLOCK_BYTES, bytes_per_byte), b""))
        require_memory(self.name, bytes_per_byte * len(content))
        return content


def get_source_name(origin: Origin) -> str:
    """Return the file name of `origin`, without its directory."""
    name = getattr(origin, "name", None) if hasattr(origin, "read") else check_path(origin)
    return PurePath(name).name or str(name) if isinstance(name, str | PurePath) else "<stream>"


def open_source(origin: Origin, stack: ExitStack) -> Source:
    """Open `origin`, and decompress it. `stack` closes what this function opens."""
    name, path = get_source_name(origin), None
    file: Any = origin
    if isinstance(origin, io.TextIOBase):
        message = "A file object must be binary. Open it with mode 'rb', or pass its .buffer."
        raise InputError(message, parameter="path")
    if not hasattr(origin, "read"):
        if (path := check_path(origin)).is_dir():
            return Source(name, ".parquet", _PeekableStream(io.BytesIO()), path)
        file = stack.enter_context(path.open("rb"))
        path = path if path.is_file() else None
    inner_name = PurePath(name.lower())
    suffix = (
        inner_name.with_suffix("") if inner_name.suffix in _COMPRESSION_SUFFIXES else inner_name
    ).suffix
    source = Source(name, suffix, raw := _PeekableStream(file), path)
    signature, size = raw.peek(16), path.stat().st_size if path else 0

    if signature.startswith(b"PK\3\4") and inner_name.suffix not in WORKBOOK_SUFFIXES:
        source = _open_zip(source, file if path else io.BytesIO(source.read_all()))
    for pattern, decompress in _DECOMPRESSORS.items():
        if re.match(pattern, signature):
            stream = _PeekableStream(decompress(raw))
            source = Source(name, suffix, stream, None, _extrapolate(stream, raw, size))
    if not source.suffix:
        start = source.stream.peek(1000)
        source.suffix = next((v for k, v in _FORMAT_SIGNATURES.items() if re.match(k, start)), "")
    return source


def _extrapolate(stream: _PeekableStream, raw: _PeekableStream, size: int) -> Callable[[], float]:
    """Estimate the size of `stream` from its compression ratio so far and the file's `size`."""
    return lambda: stream.position * max(size / max(raw.position, 1), 1)


def _open_zip(source: Source, file: IO[bytes]) -> Source:
    """Open the only file in an archive. A workbook is an archive too, and stays whole."""
    archive = zipfile.ZipFile(file)
    if workbook_parts := {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
        file.seek(0)
        suffix = ".ods" if "mimetype" in workbook_parts else ".xlsx"
        return Source(source.name, suffix, _PeekableStream(file))
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePath(member.filename).name.startswith(".")
    ]
    if len(members) != 1 or members[0].flag_bits & 1:
        problem = "has a password" if len(members) == 1 else f"holds {len(members)} files"
        raise InputError(f"{source.name!r} {problem}. Extract it first.", code="invalid_archive")
    suffix = PurePath(members[0].filename).suffix.lower() or source.suffix
    require_memory(source.name, members[0].file_size)
    return Source(source.name, suffix, _PeekableStream(archive.open(members[0])))


class TextStream:
    """A text file as UTF-8 blocks that end with a line. `lines` are its first, after `skipped`."""

    def __init__(self, source: Source, encoding: str, skip_rows: int) -> None:
        if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
            transcoded = pa.transcoding_input_stream(
                pa.input_stream(source.stream), encoding, "utf-8"
            )
            source.stream = _PeekableStream(transcoded)
        self._source, self.skipped = source, list[str]()
        self._block = self.read_block().removeprefix(codecs.BOM_UTF8)
        while self._block and len(self.skipped) < skip_rows:
            lines = [
                m[0] for m in islice(_LINE.finditer(self._block), skip_rows - len(self.skipped))
            ]
            self.skipped += (line.decode(errors="replace") for line in lines)
            self._block = self._block[sum(map(len, lines)) :] or self.read_block()
        if self.skipped:
            self._block += self.read_block()
        self.lines, self._line_offsets = list[str](), [0]
        for match in islice(_LINE.finditer(self._block), HEAD_ROWS):
            self.lines.append(match[0].decode())
            self._line_offsets.append(match.end())
            if match.end() > _HEAD_BYTES and len(self.lines) > 20:
                break

    def read_block(self, size: int = 0) -> bytes:
        """Read `size` bytes, by default a block, and on to the end of a line."""
        parts = [self._source.read(size or BLOCK_BYTES)]
        while ahead := self._source.stream.peek(2**12):
            # A final CR may be the first half of a CRLF.
            if line := re.match(rb"[^\r\n]*(\r?\n|\r(?=[^\n]))", ahead):
                parts.append(self._source.stream.read(line.end()))
                break
            parts.append(self._source.stream.read(max(len(ahead) - 1, 1)))
        block = b"".join(parts)
        if (position := block.find(b"\0")) >= 0:
            raise UnicodeDecodeError("utf-8", block, position, position + 1, "a NUL byte")
        return block

    def iter_blocks(self, start_line: int) -> Iterator[bytes]:
        """Yield the text from this one of `lines` on. This consumes the stream."""
        block, self._block = self._block[self._line_offsets[start_line] :], b""
        while block or (block := self.read_block()):
            yield block
            block = b""


def split_lines(block: bytes) -> pa.Array:
    """Decode `block`, and split it at every kind of line end."""
    text = block.decode()
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    whole = pa.array([text.removesuffix("\n")], pa.large_string())
    return pa.compute.split_pattern(whole, "\n").flatten()


def require_memory(name: str, size: float) -> None:
    """Raise `TooManyResults` unless `size` bytes are free for the file `name`."""
    memory.require_bytes(size, f"Reading {name!r}", MEMORY_SUGGESTION)


@contextmanager
def translate_errors(name: object, encoding: str = "utf-8") -> Iterator[None]:
    """Convert the libraries' errors about the file `name` to `InputError`."""
    try:
        yield
    except FileNotFoundError as error:
        message = f"There is no file {error.filename or name}."
        raise InputError(message, code="file_not_found", parameter="path") from error
    except MemoryError:
        raise
    except UnicodeError as error:
        content, start = getattr(error, "object", b""), getattr(error, "start", 0)
        is_utf16 = content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        problem = "a NUL byte" if content[start : start + 1] == b"\0" else "an invalid byte"
        raise InputError(
            t"{str(name)!r} is not text in the encoding {encoding!r}: it has {problem} in "
            t"{content[max(start - 12, 0) : start + 12]!r}. Unless the file is damaged, pass "
            t"{Arguments(encoding=...)} with the encoding that it was saved in.",
            code="wrong_encoding",
            suggestions={"it starts with UTF-16's mark": Arguments(encoding="utf-16")}
            if is_utf16
            else {},
        ) from error
    except (*_LIBRARY_ERRORS, NotImplementedError) as error:
        raise InputError(
            f"Cannot read {str(name)!r}. It may be damaged or truncated, or not what its suffix "
            f"says: {error}",
            code="damaged_file",
        ) from error
