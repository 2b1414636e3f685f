/* Makes calls whose numbers, files and durations it knows. The first argument says which. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../workloads/burn.h"

static long rounds;
static volatile long sink;

KEEP void often(void) { sink = syscall(SYS_getppid); }

KEEP void seldom(void) { sink = syscall(SYS_getppid); }

/* Calls getppid four times in each round. */
static void *flood(void *unused) {
    for (long round = 0; round < rounds; round++) {
        often();
        often();
        often();
        seldom();
    }
    return unused;
}

/* Prints how long the sleep took, which is no less than it asks for. */
KEEP void nap(long nanoseconds) {
    struct timespec length = {0, nanoseconds};
    long long start = clock_ns(CLOCK_MONOTONIC);
    syscall(SYS_nanosleep, &length, NULL);
    printf("%lld\n", clock_ns(CLOCK_MONOTONIC) - start);
}

KEEP long successor(long number) { return number + 1; }

/* Prints the seconds that its calls took. One is due every `pace` nanoseconds. */
static void paced(long pace, int of_function) {
    long long start = clock_ns(CLOCK_MONOTONIC);
    for (long round = 0; round < rounds; round++) {
        while (pace && clock_ns(CLOCK_MONOTONIC) < start + round * pace) {
        }
        sink = of_function ? successor(sink) : syscall(SYS_getppid);
    }
    printf("%f\n", (clock_ns(CLOCK_MONOTONIC) - start) / 1e9);
}

/* Only fsync is ever given the file `synced`, and only lseek `sought`. Both get one descriptor. */
static void use(const char *name, useconds_t held) {
    int file = open(name, O_WRONLY | O_CREAT, 0600);
    sink = name[1] == 'y' ? fsync(file) : lseek(file, 0, SEEK_SET);
    if (held)
        usleep(held);
    close(file);
}

int main(int argc, char **argv) {
    const char *what = argc == 3 ? argv[1] : "";
    rounds = argc == 3 ? atol(argv[2]) : 0;
    if (!strcmp(what, "flood")) {
        pthread_t other;
        pthread_create(&other, NULL, flood, NULL);
        flood(NULL);
        pthread_join(other, NULL);
    } else if (!strcmp(what, "paced")) {
        paced(2000, 0);
    } else if (!strcmp(what, "function")) {
        paced(0, 1);
    } else if (!strcmp(what, "naps")) {
        for (long round = 1; round <= rounds; round++)
            nap(round % 20 ? 200000 : 6000000);
        sink = syscall(SYS_nanosleep, NULL, NULL);
    } else if (!strcmp(what, "reuse")) {
        for (long round = 0; round < rounds; round++) {
            use("synced", round % 16 * 200);
            use("sought", round % 13 * 200);
        }
    } else if (!strcmp(what, "serve")) {
        /* Writes each line that it reads to the file `served`, so many times. */
        int file = open("served", O_WRONLY | O_CREAT, 0600);
        for (char line[64]; fgets(line, sizeof line, stdin);)
            for (long round = 0; round < rounds; round++)
                sink = write(file, line, strlen(line));
    } else {
        return 2;
    }
    return 0;
}
