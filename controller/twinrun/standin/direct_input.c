/* The stand-in game: polling DirectInput. It prints all that it takes, so that a test can tell what was lost. */
#ifdef DIRECT3D
#include "direct_input.h"

#define DIRECTINPUT_VERSION 0x0800
#include <initguid.h>
#include <dinput.h>

enum { KEYS = 256, AXES = 3, BUTTONS = 3, DOWN = 0x80 };

POINT g_Cursor = {WIDTH / SHRINK / 2, HEIGHT / SHRINK / 2};
bool g_ExclusiveMouse;

static IDirectInputDevice8A *keyboard, *mouse;

static IDirectInputDevice8A *open_device(IDirectInput8A *input, const GUID *kind, DIDATAFORMAT format,
                                         HWND window, DWORD sharing) {
    IDirectInputDevice8A *device;
    format.dwSize = sizeof format;
    format.dwObjSize = sizeof *format.rgodf;
    format.dwFlags = DIDF_RELAXIS;
    if (FAILED(IDirectInput8_CreateDevice(input, kind, &device, NULL)) ||
        FAILED(IDirectInputDevice8_SetDataFormat(device, &format)) ||
        FAILED(IDirectInputDevice8_SetCooperativeLevel(device, window, DISCL_FOREGROUND | sharing)))
        Fail("DirectInput has no keyboard or no mouse");
    return device;
}

/* The usual formats are in the SDK's static library, so the same ones are spelled out here. */
void DirectInput_Open(HWND window) {
    static DIOBJECTDATAFORMAT keys[KEYS], parts[AXES + BUTTONS];
    const GUID *axes[AXES] = {&GUID_XAxis, &GUID_YAxis, &GUID_ZAxis};
    const DWORD any = DIDFT_OPTIONAL | DIDFT_ANYINSTANCE;
    for (int i = 0; i < KEYS; i++)
        keys[i] = (DIOBJECTDATAFORMAT){&GUID_Key, i, DIDFT_OPTIONAL | DIDFT_BUTTON | DIDFT_MAKEINSTANCE(i)};
    for (int i = 0; i < AXES; i++) parts[i] = (DIOBJECTDATAFORMAT){axes[i], i * sizeof(LONG), any | DIDFT_AXIS};
    for (int i = 0; i < BUTTONS; i++)
        parts[AXES + i] = (DIOBJECTDATAFORMAT){NULL, AXES * sizeof(LONG) + i, any | DIDFT_BUTTON};

    IDirectInput8A *input;
    HINSTANCE program = GetModuleHandleA(NULL);
    if (FAILED(DirectInput8Create(program, DIRECTINPUT_VERSION, &IID_IDirectInput8A, (void **)&input, NULL)))
        Fail("DirectInput 8 does not start");
    DIDATAFORMAT of_keys = {.dwDataSize = KEYS, .dwNumObjs = COUNT(keys), .rgodf = keys};
    DIDATAFORMAT of_mouse = {.dwDataSize = sizeof(DIMOUSESTATE), .dwNumObjs = COUNT(parts), .rgodf = parts};
    keyboard = open_device(input, &GUID_SysKeyboard, of_keys, window, DISCL_NONEXCLUSIVE);
    mouse = open_device(input, &GUID_SysMouse, of_mouse, window,
                        g_ExclusiveMouse ? DISCL_EXCLUSIVE : DISCL_NONEXCLUSIVE);
}

/* A device is lost whenever the window loses the focus, and is then asked for again in each frame. */
static bool read_state(IDirectInputDevice8A *device, void *state, DWORD size) {
    if (SUCCEEDED(IDirectInputDevice8_GetDeviceState(device, size, state))) return true;
    IDirectInputDevice8_Acquire(device);
    return false;
}

static void poll_keyboard(StrategyApp *app) {
    static u8 before[KEYS];
    u8 now[KEYS];
    if (!read_state(keyboard, now, sizeof now)) return;
    bool shift = now[DIK_LSHIFT] & DOWN;
    for (int key = 0; key < KEYS; key++) {
        if (key == DIK_LSHIFT || !(now[key] & ~before[key] & DOWN)) continue;
        Say("key %s%02x", shift ? "shift+" : "", key);
        Screens_Press(app, key);
    }
    memcpy(before, now, sizeof now);
}

static LONG within(LONG position, LONG size) { return max(0, min(position, size - 1)); }

static void poll_mouse(StrategyApp *app) {
    static DIMOUSESTATE before;
    DIMOUSESTATE now;
    if (!read_state(mouse, &now, sizeof now)) return;
    LONG x = g_Cursor.x = within(g_Cursor.x + now.lX, WIDTH / SHRINK);
    LONG y = g_Cursor.y = within(g_Cursor.y + now.lY, HEIGHT / SHRINK);
    if (now.lZ) Say("wheel %ld at %ld %ld", now.lZ / WHEEL_DELTA, x, y);
    for (int button = 0; button < BUTTONS; button++) {
        if (!((now.rgbButtons[button] ^ before.rgbButtons[button]) & DOWN)) continue;
        bool down = now.rgbButtons[button] & DOWN;
        Say("button %d %s at %ld %ld", button, down ? "down" : "up", x, y);
        if (down && button == 0) Screens_Click(app, (POINT){x * SHRINK, y * SHRINK});
    }
    before = now;
}

void DirectInput_Poll(StrategyApp *app) {
    poll_keyboard(app);
    poll_mouse(app);
}
#endif
