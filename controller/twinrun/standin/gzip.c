/* The stand-in game: gzip. Every machine that it is built for is little-endian, as the format is. */
#include "gzip.h"

enum { PIECE = 1024 };

u32 g_WritePause;

u32 Crc32(const u8 *bytes, size_t size) {
    u32 crc = ~0u;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    return ~crc;
}

static void write_piece(FILE *file, const char *path, const void *bytes, size_t size) {
    if (fwrite(bytes, 1, size, file) != size || fflush(file)) Fail("cannot write %s", path);
    if (g_WritePause) Pause(g_WritePause);
}

/* Written in place and in pieces, so that a reader can meet half a save. */
void Gzip_Write(const char *path, const u8 *bytes, u32 size) {
    FILE *file = fopen(path, "wb");
    if (!file) Fail("cannot create %s", path);
    u8 header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff, 1, size, size >> 8, ~size, ~size >> 8};
    write_piece(file, path, header, sizeof header);
    for (u32 at = 0; at < size; at += PIECE)
        write_piece(file, path, bytes + at, size - at < PIECE ? size - at : PIECE);
    write_piece(file, path, (u32[]){Crc32(bytes, size), size}, 8);
    fclose(file);
}

static void read_piece(FILE *file, const char *path, void *bytes, size_t size) {
    if (fread(bytes, 1, size, file) != size) Fail("%s is cut short", path);
}

u32 Gzip_Read(const char *path, u8 bytes[MAX_SAVE]) {
    FILE *file = fopen(path, "rb");
    if (!file) Fail("cannot open %s", path);
    u8 header[10], block[5];
    u32 size = 0, trailer[2];
    read_piece(file, path, header, sizeof header);
    if (memcmp(header, "\x1f\x8b\x08\x00", 4)) Fail("%s is not a save of the stand-in", path);
    do {
        read_piece(file, path, block, sizeof block);
        u32 length = block[1] | block[2] << 8;
        if (block[0] > 1) Fail("%s is compressed: the stand-in reads only gzip level 0", path);
        if (length > MAX_SAVE - size) Fail("%s is too large", path);
        read_piece(file, path, bytes + size, length);
        size += length;
    } while (!block[0]);
    read_piece(file, path, trailer, sizeof trailer);
    if (trailer[0] != Crc32(bytes, size)) Fail("%s is damaged", path);
    fclose(file);
    return size;
}
