/* Spends 0.3 s of CPU time where a program's own symbol table has no name.
 *
 * Usage: calls_out plt|vdso. The first spins in the stub of labs, and the second reads the clock.
 * Build it with -fno-builtin -fno-pie -no-pie -Wl,-z,norelro. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "burn.h"

static void finish(int signal) { _exit(signal == SIGPROF ? 0 : 1); }

/* A stub is a single jump, which a timer hardly ever lands on, so it is made to jump to itself.
 * In a program at a fixed address, a library function's address is that of its stub. */
static void spin_in_stub(void) {
    void *volatile *slot = NULL;
    for (ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_PLTGOT)
            slot = (void **)entry->d_un.d_ptr;
    volatile long result = labs(0);
    void *function = dlsym(RTLD_NEXT, "labs");
    while (*slot != function)
        slot++;
    *slot = (void *)labs;
    result = labs(result);
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    signal(SIGPROF, finish);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 300000}, NULL);
    if (strcmp(argv[1], "plt") == 0)
        spin_in_stub();
    for (;;)
        clock_ns(CLOCK_MONOTONIC_COARSE);
}
