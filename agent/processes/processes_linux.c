/* What runs when the program forks or calls exec. frida_sockets.js and exec_retry.js say why. */
#ifndef WINDOWS

enum { FRIDAS_SOCKETS = 2 };

extern struct {
  int sockets[FRIDAS_SOCKETS]; /* Zero stands for none. */
  int *(*errno_location) (void);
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
