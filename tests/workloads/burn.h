/* Uses a known amount of CPU time, however fast or busy the machine is. */
#ifndef BURN_H
#define BURN_H

#include <time.h>

/* A function that stays a function of its own, under its own name. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

#define INLINE static inline __attribute__((always_inline, unused))

INLINE long long clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

INLINE long long thread_time(void) { return clock_ns(CLOCK_THREAD_CPUTIME_ID); }

INLINE void burn(long steps) {
    for (volatile long step = 0; step < steps; step = step + 1) {
    }
}

/* Spins in the calling function, reading the clock too rarely for that to show. */
INLINE void burn_until(long long deadline) {
    while (thread_time() < deadline)
        burn(200000);
}

#endif
