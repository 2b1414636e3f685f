/* Computes in working and sleeps in resting, by turns, and prints the percentage of its time that
 * it spent in resting. */
#include <stdio.h>
#include <unistd.h>

#include "../workloads/burn.h"

KEEP void working(void) { burn_until(thread_time() + 30000000); }

KEEP long long resting(void) {
    long long start = clock_ns(CLOCK_MONOTONIC);
    usleep(100000);
    return clock_ns(CLOCK_MONOTONIC) - start;
}

int main(void) {
    long long start = clock_ns(CLOCK_MONOTONIC), rested = 0;
    for (int round = 0; round < 10; round++) {
        working();
        rested += resting();
    }
    printf("%.1f\n", 100.0 * rested / (clock_ns(CLOCK_MONOTONIC) - start));
    return 0;
}
