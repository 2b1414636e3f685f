/* Starts and ends threads while a profiler attaches, then lets all that are left work.
 *
 * Reads the profiler's pid from stdin, and works when a second line comes. Prints "ready" first,
 * and at the end the CPU time of the work in nanoseconds. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "burn.h"

enum { EARLY = 100, LATE = 100, WORK_NS = 5000000 };

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static long long worked;

KEEP void *work(void *unused) {
    pthread_rwlock_rdlock(&gate);
    long long start = thread_time();
    burn_until(start + WORK_NS);
    __atomic_add_fetch(&worked, thread_time() - start, __ATOMIC_RELAXED);
    return unused;
}

static void *vanish(void *unused) { return unused; }

int main(void) {
    pthread_t threads[EARLY + LATE], brief;
    char line[32], opened[64];
    int profiler;
    pthread_rwlock_wrlock(&gate);
    for (int i = 0; i < EARLY; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    puts("ready");
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin) || sscanf(line, "%d", &profiler) != 1)
        return 2;

    /* With this many descriptors it has opened the main thread, and is busy with the others. */
    snprintf(opened, sizeof opened, "/proc/%d/fd/%ld", profiler, 20 + 3 * sysconf(_SC_NPROCESSORS_ONLN));
    while (access(opened, F_OK) != 0) {
        pthread_create(&brief, NULL, vanish, NULL);
        pthread_join(brief, NULL);
    }
    for (int i = EARLY; i < EARLY + LATE; i++)
        pthread_create(&threads[i], NULL, work, NULL);

    if (!fgets(line, sizeof line, stdin))
        return 2;
    pthread_rwlock_unlock(&gate);
    for (int i = 0; i < EARLY + LATE; i++)
        pthread_join(threads[i], NULL);
    printf("%lld\n", worked);
    return 0;
}
