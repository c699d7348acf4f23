/* The stand-in game: driving it by arguments and by lines of input. */
#include "app.h"
#include "gzip.h"

enum { FRAMES_BEFORE_AN_ACTION = 5 };

static StrategyApp app;

static void obey_lines(void) {
    char line[1024];
    Say("ready");
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\r\n")] = 0;
        if (!strncmp(line, "load ", 5)) StrategyApp_LoadGame(&app, line + 5);
        else if (!strcmp(line, "end")) StrategyApp_EndTurn(&app);
        else if (!strcmp(line, "menu")) StrategyApp_QuitToMenu(&app);
        else if (!strcmp(line, "quit")) return;
        else if (*line) Fail("unknown command %s: use load NAME, end, menu or quit", line);
    }
}

static const char *value_of(char ***argument) {
    const char *option = **argument;
    if (!*++*argument) Fail("%s needs a value", option);
    return **argument;
}

static bool apply_setting(char ***argument) {
    if (!strcmp(**argument, "--layout")) Containers_UseLayout(value_of(argument));
    else if (!strcmp(**argument, "--hop")) g_SecondHop = strtoul(value_of(argument), NULL, 10);
    else if (!strcmp(**argument, "--slow-save")) g_WritePause = strtoul(value_of(argument), NULL, 10);
#ifdef DIRECT3D
    else if (!strcmp(**argument, "--slow-frames")) g_FramePause = strtoul(value_of(argument), NULL, 10);
    else if (!strcmp(**argument, "--exclusive")) g_ExclusiveMouse = true;
#endif
    else return false;
    return true;
}

static void act(char ***argument) {
    if (!strcmp(**argument, "--load")) StrategyApp_LoadGame(&app, value_of(argument));
    else if (!strcmp(**argument, "--end-turn")) StrategyApp_EndTurn(&app);
    else if (!strcmp(**argument, "--menu")) StrategyApp_QuitToMenu(&app);
    else if (!strcmp(**argument, "--stdin")) obey_lines();
    else if (!strcmp(**argument, "--write-saves")) StrategyApp_WriteStartingSaves(&app);
    else Fail("unknown argument %s: try --load NAME --end-turn", **argument);
}

int main(int argc, char **argv) {
    Say("this is not the real game");
    Application_Initialize(&app);

    /* Settings hold for the whole run wherever they stand, so the actions are set aside for later. */
    char **actions = calloc(argc, sizeof *actions), **last = actions;
    for (char **argument = argv + 1; *argument; argument++)
        if (!apply_setting(&argument)) *last++ = *argument;
#ifdef DIRECT3D
    Direct3D_Open();
#endif
    for (char **argument = actions; *argument; argument++) {
#ifdef DIRECT3D
        Direct3D_PlayFrames(&app, FRAMES_BEFORE_AN_ACTION);
#endif
        act(&argument);
    }

    if (!*actions) {
#ifdef _WIN32
        Window_Run(&app);
#else
        obey_lines();
#endif
    }
    Say("bye");
    return 0;
}
