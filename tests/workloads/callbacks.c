/* Works under a library's callback, under a signal handler, or DEPTH calls down.
 * Usage: callbacks [DEPTH] */
#include <signal.h>
#include <stdlib.h>

#include "burn.h"

enum { PHASE_NS = 500000000, ITEMS = 20000 };

static volatile sig_atomic_t handled;

KEEP int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

KEEP void sort(void) {
    static int items[ITEMS];
    for (long long end = thread_time() + PHASE_NS; thread_time() < end;) {
        for (int i = 0; i < ITEMS; i++)
            items[i] = rand();
        qsort(items, ITEMS, sizeof *items, compare);
    }
}

KEEP void handler(int signal) {
    burn_until(thread_time() + PHASE_NS);
    handled = signal;
}

KEEP int interrupted(void) {
    raise(SIGUSR1);
    return handled;
}

KEEP int descend(int depth) {
    volatile char frame[200] = {0};
    if (depth > 0)
        return descend(depth - 1) + frame[0];
    burn_until(thread_time() + PHASE_NS);
    return frame[0];
}

int main(int argc, char **argv) {
    if (argc > 1)
        return descend(atoi(argv[1])) != 0;
    signal(SIGUSR1, handler);
    sort();
    return interrupted() != SIGUSR1;
}
