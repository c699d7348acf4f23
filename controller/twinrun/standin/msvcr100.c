/* The stand-in game: what Visual C++ 2010 would link into a program that takes its C library from msvcr100.dll. */
#ifdef DIRECT3D
#include "base.h"

#include <direct.h>

__declspec(dllimport) int __getmainargs(int *count, char ***arguments, char ***environment, int expand, int *mode);
int main(int count, char **arguments);

void Start(void) {
    int count, mode = 0;
    char **arguments, **environment;
    __getmainargs(&count, &arguments, &environment, 0, &mode);
    exit(main(count, arguments));
}

/* The compiler has `main` call this, to run constructors. There are none. */
void __main(void) {}

/* MinGW's headers reach the standard streams through a function that only later libraries have. */
static FILE *standard_stream(unsigned index) { return &__iob_func()[index]; }
FILE *(*import_of_standard_stream)(unsigned) __asm__("__imp____acrt_iob_func") = standard_stream;

/* The standard's names for two functions that this library has under its own. */
int mkdir(const char *path) { return _mkdir(path); }

int __ms_vsnprintf(char *text, size_t size, const char *format, va_list values) {
    text[size - 1] = 0;
    return _vsnprintf(text, size - 1, format, values);
}
#endif
