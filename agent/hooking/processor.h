/*
 * What the mechanism's C needs to know of the processor, and the routines that arm64.js and x86.js write for it.
 *
 * TinyCC has no helpers for 64-bit shifts, products or quotients on x86, and cuts constant addresses to 32 bits on
 * arm64. So use none of those, and link addresses as symbols. A CModule's own variables cannot be written, so each
 * file keeps its state in an `extern` structure, for which gates.js provides zeroed memory.
 *
 * On 32-bit x86, Frida's TinyCC overwrites the flags before it passes a call's last argument. So that argument must
 * never be a comparison.
 */
#include <gum/gummemory.h>
#include <gum/gumprocess.h>
#include <gum/gumtls.h>
#include <string.h>

#define WORD GLIB_SIZEOF_VOID_P

typedef struct {
  guint64 low, high;
} Vector;

/* `Cpu` is the registers as a stub saves them. Floats, and x20 to x29, are there only if some field names one. */
#if defined (HAVE_ARM64)
typedef struct {
  gsize x[29], fp, lr, sp, flags, padding;
  Vector v[32];
} Cpu;
# define STACK_POINTER(c) (c)->sp
# define RETURN_ADDRESS(c) (c)->lr
# define SPARE_REGISTER(c) (c)->x[16]
# define ARGUMENT(c, n) (c)->x[n]
#elif WORD == 8
typedef struct {
  Vector xmm[16];
  gsize rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, rsp, flags;
} Cpu;
# define STACK_POINTER(c) (c)->rsp
# define RETURN_ADDRESS(c) (*(gsize *) (c)->rsp)
# define SPARE_REGISTER(c) (c)->rbx
# ifdef WINDOWS
#  define ARGUMENT(c, n) (n == 0 ? (c)->rcx : n == 1 ? (c)->rdx : (c)->r8)
# else
#  define ARGUMENT(c, n) (n == 0 ? (c)->rdi : n == 1 ? (c)->rsi : (c)->rdx)
# endif
#else
typedef struct {
  Vector xmm[8];
  gsize eax, ecx, edx, ebx, ebp, esi, edi, esp, flags;
} Cpu;
# define STACK_POINTER(c) (c)->esp
# define RETURN_ADDRESS(c) (*(gsize *) (c)->esp)
# define SPARE_REGISTER(c) (c)->ebx
# define ARGUMENT(c, n) ((gsize *) (c)->esp)[1 + n]
#endif

/* Calls the function, and then puts all floating-point and vector registers back as they were. */
extern void keeping_floats (void *function, void *argument);

/* Each reads memory with one instruction. If that faults, `recover` makes it go on as `peek_failed`. */
extern guint32 peek_1 (gsize address, guint32 *status);
extern guint32 peek_2 (gsize address, guint32 *status);
extern guint32 peek_4 (gsize address, guint32 *status);
extern guint64 peek_8 (gsize address, guint32 *status);
extern const gsize peek_range[2]; /* The addresses of `peek_1` and of `peek_failed`. */

/* Returns zero if it took the lock, which then holds the thread's id. */
extern guint32 try_lock (volatile gint *lock, guint32 id);
extern void unlock (volatile gint *lock);

#ifdef WINDOWS
/* The running thread's TEB. */
extern gsize *thread_block (void);
#else
/* A Linux system call that goes past the C library, where hooks could see it, and leaves `errno` alone. */
extern gssize system_call (gsize number, gsize first, gsize second, gsize third, gsize fourth);
# if defined (HAVE_ARM64)
enum { SYS_SIGACTION = 134, SYS_SIGPROCMASK = 135, SYS_SIGALTSTACK = 132, SYS_QUEUE_SIGNAL = 240 };
enum { SYS_GETPID = 172, SYS_GETTID = 178, SYS_CLOSE = 57, SYS_EXECVE = 221, CONTEXT_MASK = 40, CONTEXT_PC = 440 };
enum { SYS_OPENAT = 56, SYS_READ = 63, SYS_NANOSLEEP = 101 };
# elif WORD == 8
enum { SYS_SIGACTION = 13, SYS_SIGPROCMASK = 14, SYS_SIGALTSTACK = 131, SYS_QUEUE_SIGNAL = 297 };
enum { SYS_GETPID = 39, SYS_GETTID = 186, SYS_CLOSE = 3, SYS_EXECVE = 59, CONTEXT_MASK = 296, CONTEXT_PC = 168 };
enum { SYS_OPENAT = 257, SYS_READ = 0, SYS_NANOSLEEP = 35 };
# else
enum { SYS_SIGACTION = 174, SYS_SIGPROCMASK = 175, SYS_SIGALTSTACK = 186, SYS_QUEUE_SIGNAL = 335 };
enum { SYS_GETPID = 20, SYS_GETTID = 224, SYS_CLOSE = 6, SYS_EXECVE = 11, CONTEXT_MASK = 108, CONTEXT_PC = 76 };
enum { SYS_OPENAT = 295, SYS_READ = 3, SYS_NANOSLEEP = 162 };
# endif
#endif
