/* What runs when the program forks or calls exec. frida_sockets.js and exec_retry.js say more. */
#ifndef WINDOWS

enum { FRIDAS_SOCKETS = 2, MOST_FRIDAS_THREADS = 16 };

extern struct {
  int sockets[FRIDAS_SOCKETS]; /* Zero stands for none. */
  int *(*errno_location) (void);
  guint thread_count;
  guint32 threads[MOST_FRIDAS_THREADS]; /* The ids of Frida's. */
} processes;

void prepare_forks (int first_socket, int second_socket) {
  processes.sockets[0] = first_socket;
  processes.sockets[1] = second_socket;
}

/* The numbers are forgotten once they are closed, since the child may use them again before it forks in its turn. */
void close_fridas_sockets (void) {
  guint i;

  for (i = 0; i != FRIDAS_SOCKETS; i++) {
    if (processes.sockets[i] != 0) system_call (SYS_CLOSE, processes.sockets[i], 0, 0, 0);
    processes.sockets[i] = 0;
  }
}

void note_fridas_thread (guint32 id) {
  if (processes.thread_count != MOST_FRIDAS_THREADS) processes.threads[processes.thread_count++] = id;
}

/* Asks the kernel whether a thread is doing anything but waiting. One that this process does not have is not. */
static gboolean is_awake (guint32 id) {
  const char *folder = "/proc/self/task/", *file = "/stat";
  char path[40], status[48], *end = path;
  gssize descriptor, length;

  while (*folder != 0) *end++ = *folder++;
  end += write_number (end, id);
  while (*file != 0) *end++ = *file++;
  *end = 0;
  descriptor = system_call (SYS_OPENAT, 0, (gsize) path, 0, 0);
  if (descriptor < 0) return FALSE;
  length = system_call (SYS_READ, descriptor, (gsize) status, sizeof (status), 0);
  system_call (SYS_CLOSE, descriptor, 0, 0, 0);
  /* The text starts "ID (NAME) STATE", and only numbers follow. */
  for (; length >= 3; length--) {
    if (status[length - 3] == ')') return status[length - 1] != 'S';
  }
  return FALSE;
}

static gboolean frida_is_idle (void) {
  guint32 forker = THIS_THREAD_ID;
  guint i;

  for (i = 0; i != processes.thread_count; i++) {
    if (processes.threads[i] != forker && is_awake (processes.threads[i])) return FALSE;
  }
  return TRUE;
}

/*
 * Holds a fork back until Frida's threads are idle. The child has none of them, so a lock that one held at that moment
 * would stay taken, and the child would hang at its first fault, walk or buffer. One thread may wake another and fall
 * asleep, so they are asked twice. A script that never rests is waited for only so long.
 */
void wait_for_frida (void) {
  enum { MOST_PAUSES = 5000 };
  gsize millisecond[2];
  guint pauses;

  millisecond[0] = 0;
  millisecond[1] = 1000000;
  for (pauses = 0; pauses != MOST_PAUSES; pauses++) {
    if (frida_is_idle () && frida_is_idle ()) return;
    system_call (SYS_NANOSLEEP, (gsize) millisecond, 0, 0, 0);
  }
}

void prepare_exec (void *errno_location) { processes.errno_location = errno_location; }

int retrying_execve (gsize path, gsize arguments, gsize environment) {
  enum { INTERRUPTED = 4 };
  int error;

  do error = -system_call (SYS_EXECVE, path, arguments, environment, 0);
  while (error == INTERRUPTED);
  *processes.errno_location () = error;
  return -1;
}

#endif
