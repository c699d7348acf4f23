"""A source of variation that a hunt cannot pin, for tests of what it does then."""

UNSEEN_RANDOM = """
    #include <sys/syscall.h>
    static void unseen_random(void *to, long size) {
        syscall(SYS_read, syscall(SYS_openat, -100, "/dev/urandom", 0), to, size);
    }
"""
