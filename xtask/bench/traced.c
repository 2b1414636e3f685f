/* Calls `traced` COUNT times, with PAUSE nanoseconds of other work before each call, and prints the
 * mean seconds that a call took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noipa)) long traced(long i) { return i * 3 + 1; }

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    long count = atol(argv[1]), pause = atol(argv[2]), spent = 0;
    for (long i = 0, ended = now(); i < count; i++) {
        long began;
        do began = now();
        while (began - ended < pause);
        traced(i);
        ended = now();
        spent += ended - began;
    }
    printf("%.10f\n", spent / 1e9 / count);
    return 0;
}
