"""What marks a file as a save. Apart from the reader, since that imports NumPy."""

BEGIN = (0xBEEFBEEF).to_bytes(4, "little")
END = (0x41104110).to_bytes(4, "little")
MAX_NAME = 64


def recognises(data: bytes) -> bool:
    size = int.from_bytes(data[:4], "little")
    return 0 < size <= MAX_NAME and all(32 <= byte < 127 for byte in data[4 : 4 + size]) and BEGIN in data
