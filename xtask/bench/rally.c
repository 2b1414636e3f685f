/* Usage: rally PASSES. Two processes on one CPU pass a byte back and forth, and each works for a
 * moment before it does. Prints the seconds that this took, then the number of switches. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../tests/workloads/burn.h"

/* With the switch itself, this gives about 20,000 a second. It is a time and not an amount of work,
 * because a virtual CPU's speed drifts. */
enum { WORK_NS = 47000 };

KEEP void work(void) {
    long long end = clock_ns(CLOCK_MONOTONIC) + WORK_NS;
    while (clock_ns(CLOCK_MONOTONIC) < end) {
    }
}

KEEP void await_byte(int from) {
    char byte;
    if (read(from, &byte, 1) != 1)
        exit(1);
}

static long switches(int whose) {
    struct rusage usage;
    getrusage(whose, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

int main(int argc, char **argv) {
    int there[2], back[2];
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    /* Under SCHED_BATCH the woken process waits its turn, so that each pass is one switch. */
    if (argc != 2 || pipe(there) || pipe(back) || sched_setaffinity(0, sizeof one, &one) ||
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}))
        return 2;
    pid_t child = fork();
    int from = child ? back[0] : there[0], to = child ? there[1] : back[1];
    close(child ? back[1] : there[1]);
    long long began = clock_ns(CLOCK_MONOTONIC);
    for (long round = atol(argv[1]) / 2; round > 0; round--) {
        if (!child)
            await_byte(from);
        work();
        if (write(to, "", 1) != 1)
            return 1;
        if (child)
            await_byte(from);
    }
    double seconds = (clock_ns(CLOCK_MONOTONIC) - began) / 1e9;
    if (child && wait(NULL) == child)
        printf("%f\n%ld\n", seconds, switches(RUSAGE_SELF) + switches(RUSAGE_CHILDREN));
    return child < 0;
}
