"""HEIF files with items and references that no encoder of the tests writes."""

import struct
from dataclasses import dataclass


@dataclass
class Item:
    type: bytes
    data: bytes = b""
    properties: tuple = ()


def box(kind, *parts, version=None):
    content = (b"" if version is None else bytes([version, 0, 0, 0])) + b"".join(parts)
    return struct.pack(">I", 8 + len(content)) + kind + content


def shorts(*numbers):
    return struct.pack(f">{len(numbers)}H", *numbers)


def find(file, kind):
    at = file.index(kind) - 4
    return file[at : at + struct.unpack_from(">I", file, at)[0]]


def frame_of(file, kind=b"hvc1"):
    """The only item of a HEIC file."""
    shape = [find(file, name) for name in (b"hvcC", b"colr", b"ispe", b"clap") if name in file]
    return Item(kind, find(file, b"mdat")[8:], tuple(shape))


def heif(items, references=(), primary=1):
    """Items are numbered from 1. A reference is a type, an item, and those that it names."""
    properties = [each for item in items for each in item.properties]

    def head(at):
        infos, places, uses = [], [], []
        for number, item in enumerate(items, 1):
            infos.append(box(b"infe", shorts(number, 0), item.type, b"\0", version=2))
            places.append(shorts(number, 0, 1) + struct.pack(">II", at, len(item.data)))
            indices = [properties.index(each) + 1 for each in item.properties]
            uses.append(shorts(number) + bytes([len(indices), *indices]))
            at += len(item.data)
        links = [box(kind, shorts(source, len(to), *to)) for kind, source, to in references]
        used = box(b"ipma", struct.pack(">I", len(uses)), *uses, version=0)
        return box(b"ftyp", b"heic", bytes(4), b"mif1heictmap") + box(
            b"meta",
            box(b"hdlr", bytes(4), b"pict", bytes(13), version=0),
            box(b"pitm", shorts(primary), version=0),
            box(b"iinf", shorts(len(items)), *infos, version=0),
            box(b"iref", *links, version=0),
            box(b"iprp", box(b"ipco", *properties), used),
            box(b"iloc", b"\x44\0", shorts(len(items)), *places, version=0),
            version=0,
        )

    return head(len(head(0)) + 8) + box(b"mdat", *(item.data for item in items))


def as_from_an_iphone(file, gain_map, exif=b"Exif\0\0", primary=1):
    """The gain map and the EXIF block each serve both the picture and its tone-mapped form."""
    gains = frame_of(gain_map)
    gains.properties += (box(b"auxC", b"urn:com:apple:photo:2020:aux:hdrgainmap\0", version=0),)
    items = [frame_of(file), gains, Item(b"tmap", bytes(62)), Item(b"Exif", b"\0\0\0\6" + exif)]
    return heif(items, [(b"auxl", 2, [1, 3]), (b"dimg", 3, [1, 2]), (b"cdsc", 4, [1, 3])], primary)
