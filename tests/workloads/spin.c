/* Spends 50, 30 and 20% of its CPU time in half, third and fifth, called through outer.
 *
 * Usage: spin MILLISECONDS [THREADS]. Each thread uses that much CPU time. The process's CPU
 * time is printed at the end, in nanoseconds. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "burn.h"

static long long budget;

KEEP void half(void) { burn_until(thread_time() + budget / 20); }
KEEP void third(void) { burn_until(thread_time() + budget * 3 / 100); }
KEEP void fifth(void) { burn_until(thread_time() + budget / 50); }

KEEP void *outer(void *unused) {
    for (int round = 0; round < 10; round++) {
        half();
        third();
        fifth();
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[64];
    int count = argc > 2 ? atoi(argv[2]) : 1;
    if (argc < 2 || count < 1 || count > 64)
        return 2;
    budget = atoll(argv[1]) * 1000000;
    for (int i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, outer, NULL);
    outer(NULL);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%lld\n", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
