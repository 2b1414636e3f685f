/* Usage: paced MICROSECONDS MILLISECONDS. For that many milliseconds of CPU time, spends the first
 * half of every period of the clock in one function, and the second half in another.
 *
 * It prints the first one's percentage of the CPU time. On a busy machine that is not 50, because
 * the scheduler keeps a pace too. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

static long long half_period;

INLINE void burn_during_half(int half) {
    while (clock_ns(CLOCK_MONOTONIC) / half_period % 2 == half)
        burn(500);
}

KEEP void first(void) { burn_during_half(0); }

KEEP void second(void) { burn_during_half(1); }

int main(int argc, char **argv) {
    long long in_first = 0, now = thread_time();
    if (argc < 3)
        return 2;
    half_period = atoll(argv[1]) * 500;
    while (now < atoll(argv[2]) * 1000000) {
        first();
        in_first += thread_time() - now;
        second();
        now = thread_time();
    }
    printf("%f\n", 100.0 * in_first / now);
    return 0;
}
