/* The stand-in game: gzip files made of stored blocks, which need no compressor. */
#pragma once

#include "base.h"

enum { MAX_SAVE = 60000 }; /* Fits one stored block. */

extern u32 g_WritePause; /* Milliseconds between the writes of one file. */

u32 Crc32(const u8 *bytes, size_t size);
void Gzip_Write(const char *path, const u8 *bytes, u32 size);
u32 Gzip_Read(const char *path, u8 bytes[MAX_SAVE]);
