/* Spends its time where a program's own symbol table has no name.
 *
 * Usage: calls_out plt|vdso. The first calls a trivial function of libc through its stub, and
 * the second reads the clock. Each takes 0.3 s of CPU time. */
#include <stdlib.h>
#include <string.h>

#include "burn.h"

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    int is_plt = strcmp(argv[1], "plt") == 0;
    while (thread_time() < 300000000) {
        for (int i = 0; i < 20000; i++) {
            volatile long result = is_plt ? labs(i) : clock_ns(CLOCK_MONOTONIC_COARSE);
            (void)result;
        }
    }
    return 0;
}
