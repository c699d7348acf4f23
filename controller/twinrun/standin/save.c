/* The stand-in game: the save format. One description serves reading and writing. */
#include "save.h"

#include <sys/stat.h>

#include "gzip.h"

typedef struct {
    bool reading;
    u32 at, size;
    char path[1024];
    u8 bytes[MAX_SAVE];
} Archive;

static void transfer(Archive *archive, void *value, size_t size) {
    if (size > archive->size - archive->at) Fail("%s ends too early", archive->path);
    if (archive->reading) memcpy(value, archive->bytes + archive->at, size);
    else memcpy(archive->bytes + archive->at, value, size);
    archive->at += size;
}

static void constant(Archive *archive, const void *expected, size_t size) {
    u8 found[TEXT];
    transfer(archive, memcpy(found, expected, size), size);
    if (memcmp(found, expected, size))
        Fail("%s has an unexpected item before byte %u", archive->path, archive->at);
}

static void pad(Archive *archive) { constant(archive, "\0\0\0", -archive->at % 4); }

static void label(Archive *archive, const char *name) {
    u32 length = strlen(name);
    constant(archive, &length, 4);
    constant(archive, name, length);
}

static void leaf(Archive *archive, const char *name, void *value, size_t size) {
    label(archive, name);
    transfer(archive, value, size);
    pad(archive);
}

#define LEAF(name, field) leaf(archive, name, &(field), sizeof(field))

static void text(Archive *archive, const char *name, char value[TEXT]) {
    u32 length = strlen(value);
    label(archive, name);
    transfer(archive, &length, 4);
    if (length >= TEXT) Fail("%s has too long a %s", archive->path, name);
    transfer(archive, value, length);
    value[length] = 0;
    pad(archive);
}

static void begin(Archive *archive, const char *name) {
    label(archive, name);
    pad(archive);
    constant(archive, &(u32){0xBEEFBEEF}, 4);
}

static void end(Archive *archive) { constant(archive, &(u32){0x41104110}, 4); }

static void words(Archive *archive, const char *name, void *values, size_t count) {
    begin(archive, name);
    for (size_t i = 0; i < count; i++) LEAF(".", ((u32 *)values)[i]);
    end(archive);
}

static void transfer_player(Archive *archive, Player *player) {
    LEAF("PlayerID", player->id);
    begin(archive, "Player");
    text(archive, "PlryName", player->name);
    LEAF("ResRate", player->rate);
    text(archive, "ResTNm", player->tech_name);
    LEAF("ResTID", player->tech);
    LEAF("ResRoll", player->research_roll);
    text(archive, "Design", player->design);
    LEAF("Ships", player->ships);
    LEAF("People", player->people);
    LEAF("Cargo", player->cargo);
    LEAF("Tasks", player->tasks);
    words(archive, "Rates", player->system_rates, COUNT(player->system_rates));
    words(archive, "Route", player->route, HOPS);
    end(archive);
}

static void transfer_generator(Archive *archive, RNG *rng) {
    /* The state and `left` lie together, and make the 2,500 bytes. */
    begin(archive, "RNG");
    leaf(archive, ".", (u8 *)rng + offsetof(RNG, mt), sizeof rng->mt + sizeof rng->left);
    end(archive);
    if (rng->left > RNG_WORDS) Fail("%s has a damaged generator", archive->path);
    rng->next_index = RNG_WORDS - rng->left;
}

static void transfer_game(Archive *archive, StrategySim *sim, u32 code_checksum) {
    begin(archive, "Summary");
    text(archive, "GameName", (char[TEXT]){"Stand-in game"});
    LEAF("Turn", sim->turn);
    LEAF("NumSys", (u32){12});
    u32 checksum_at = archive->at;
    LEAF("Checksum", (u32){0});
    LEAF("CodeSum", code_checksum);
    for (Player *player = sim->players; player < sim->players + PLAYERS; player++) {
        begin(archive, "Slot");
        LEAF("IsHuman", (bool){player->id == HUMAN});
        text(archive, "Pwd", player->password);
        end(archive);
    }
    end(archive);

    u32 sim_at = archive->at;
    begin(archive, "Sim");
    LEAF("ModCount", sim->mod_count);
    transfer_generator(archive, &sim->rng);
    words(archive, "Hives", sim->hives, HIVES);
    for (int i = 0; i < PLAYERS; i++) transfer_player(archive, &sim->players[i]);
    end(archive);

    /* The checksum comes before what it covers. Reading ignores it, so that a save can be edited. */
    u32 size = archive->at, checksum = Crc32(archive->bytes + sim_at, size - sim_at);
    archive->at = checksum_at;
    LEAF("Checksum", checksum);
    archive->at = size;
}

static void locate(Archive *archive, const char *name) {
    snprintf(archive->path, sizeof archive->path, "%s%s", strpbrk(name, "/\\") ? "" : SAVES "/", name);
}

void Save_Read(StrategySim *sim, const char *name) {
    Archive archive = {.reading = true};
    locate(&archive, name);
    archive.size = Gzip_Read(archive.path, archive.bytes);
    transfer_game(&archive, sim, 0);
}

void Save_Write(StrategySim *sim, const char *name, u32 code_checksum) {
    Archive archive = {.size = MAX_SAVE};
    locate(&archive, name);
    transfer_game(&archive, sim, code_checksum);
#ifdef _WIN32
    mkdir(SAVES);
#else
    mkdir(SAVES, 0777);
#endif
    Gzip_Write(archive.path, archive.bytes, archive.at);
}
