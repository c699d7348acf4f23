/* The stand-in game: its screens, on Windows. Flat colours keep pictures equal between machines. */
#ifdef _WIN32
#include "screens.h"

#include "save.h"

enum { ROWS = 6, SCAN_ESCAPE = 0x01, SCAN_E = 0x12 };

static const RECT whole = {0, 0, WIDTH, HEIGHT}, heading = {120, 20, 520, 60}, lamp = {560, 20, 620, 80};
static const RECT load_button = {220, 180, 420, 220}, quit_button = {220, 260, 420, 300};
static const RECT ok_button = {220, 400, 420, 440};
static const COLORREF grey = RGB(192, 192, 192), yellow = RGB(255, 255, 0), white = RGB(255, 255, 255);

static enum { MENU, SAVE_LIST, GAME } screen;
static char saves[ROWS][MAX_PATH];
static int save_count, chosen;
static bool turn_ended;

static RECT row(int index) { return (RECT){120, 100 + 40 * index, 520, 136 + 40 * index}; }

static int by_name(const void *left, const void *right) { return strcmp(left, right); }

/* Autosaves are left out, so that a row means the same save before and after a turn. */
static void list_saves(void) {
    WIN32_FIND_DATAA found;
    HANDLE search = FindFirstFileA(SAVES "\\*.sav", &found);
    save_count = 0;
    chosen = -1;
    if (search == INVALID_HANDLE_VALUE) return;
    do
        if (found.cFileName[0] != '(') strcpy(saves[save_count++], found.cFileName);
    while (save_count < ROWS && FindNextFileA(search, &found));
    FindClose(search);
    qsort(saves, save_count, sizeof *saves, by_name);
}

void Screens_Paint(const StrategyApp *app, Box *box, void *canvas) {
    static const COLORREF backgrounds[] = {RGB(0, 0, 128), RGB(0, 128, 128), RGB(0, 128, 0)};
    box(canvas, whole, backgrounds[screen], "");
    box(canvas, heading, white, "Stand-in game: this is not the real game");
    if (screen == MENU) {
        box(canvas, load_button, grey, "Load");
        box(canvas, quit_button, grey, "Quit");
    } else if (screen == SAVE_LIST) {
        for (int i = 0; i < save_count; i++) box(canvas, row(i), i == chosen ? yellow : grey, saves[i]);
        box(canvas, ok_button, grey, "OK");
    } else {
        char status[TEXT];
        snprintf(status, sizeof status, "Turn %u. E ends the turn, Esc quits to the menu.", app->sim.turn);
        box(canvas, row(3), white, status);
        box(canvas, lamp, turn_ended ? yellow : grey, "");
    }
}

void Screens_Click(StrategyApp *app, POINT point) {
    if (screen == MENU) {
        if (PtInRect(&quit_button, point)) PostQuitMessage(0);
        if (PtInRect(&load_button, point)) {
            list_saves();
            screen = SAVE_LIST;
        }
    } else if (screen == SAVE_LIST) {
        for (int i = 0; i < save_count; i++) {
            RECT place = row(i);
            if (PtInRect(&place, point)) chosen = i;
        }
        if (chosen >= 0 && PtInRect(&ok_button, point)) {
            StrategyApp_LoadGame(app, saves[chosen]);
            turn_ended = false;
            screen = GAME;
        }
    }
}

void Screens_Press(StrategyApp *app, u8 scan_code) {
    if (scan_code == SCAN_E && screen == GAME) {
        StrategyApp_EndTurn(app);
        turn_ended = true;
    } else if (scan_code == SCAN_ESCAPE && screen != MENU) {
        StrategyApp_QuitToMenu(app);
        screen = MENU;
    }
}

HWND Screens_OpenWindow(WNDPROC on_message, int width, int height) {
    const DWORD style = WS_CAPTION | WS_SYSMENU | WS_VISIBLE;
    SetProcessDPIAware(); /* Otherwise a scaled desktop moves the buttons. */
    WNDCLASSA class = {.lpszClassName = "StandIn", .lpfnWndProc = on_message};
    class.hCursor = LoadCursor(NULL, IDC_ARROW);
    RegisterClassA(&class);
    RECT frame = {0, 0, width, height};
    AdjustWindowRect(&frame, style, FALSE);
    HWND window = CreateWindowA(class.lpszClassName, "Stand-in game", style, 40, 40, frame.right - frame.left,
                                frame.bottom - frame.top, NULL, NULL, NULL, NULL);
    if (!window) Fail("cannot open a window: use --stdin, or --load NAME --end-turn");
    return window;
}
#endif
