// One call of each kind, whose results it prints. It builds for 32 and 64 bits, and as its own DLL.
#include <stdio.h>
#include <windows.h>

#define EXPORT __declspec(dllexport)

#ifdef LIBRARY
EXPORT int late(int value) { return value; }
#else
EXPORT int state, watched;

EXPORT int plain(int a, int b, int c, int d, int e, int f) { return a + b + c + d + e + f; }
EXPORT int __stdcall standard(int a, int b) { return a * b; }
EXPORT int __thiscall method(int *self, int a, int b) { return *self + a + b; }
EXPORT int __fastcall fast(int a, int b, int c) { return 100 * a + 10 * b + c; }
EXPORT long long wide(long long value) { return value + 1; }
EXPORT void fill(char *to, int size) { memset(to, 'x', size); }
EXPORT void __thiscall set(int *self, int value) { *self = value; }
EXPORT void start(void) { state = 1; }
EXPORT void writer(int value) { watched = value; }
EXPORT void end(void) {}
static DWORD WINAPI later(void *_) { return writer(2), 0; }

int main(void) {
  int object = 1000;
  char text[5] = "";
  writer(1);
  start();
  WaitForSingleObject(CreateThread(0, 0, later, 0, 0, 0), INFINITE);
  end();
  writer(3);
  printf("%d ", plain(1, 2, 3, 4, 5, 6));
  printf("%d ", standard(6, 7));
  printf("%d ", method(&object, 20, 3));
  printf("%d ", fast(1, 2, 3));
  printf("%llx ", wide(0x500000006));
  fill(text, 4);
  printf("%s %d ", text, state);
  printf("%d", ((int (*)(int))GetProcAddress(LoadLibraryA("late.dll"), "late"))(8));
}
#endif
