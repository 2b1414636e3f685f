/* Threads and a process that take names, inherit them and change them.
 *
 * Usage: renames MILLISECONDS. That much CPU time is used under each of the names "early", "late"
 * and "forked", and twice as much under "heirs", by two threads that never name themselves. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static long long budget;

KEEP void *work(void *name) {
    if (name)
        prctl(PR_SET_NAME, name);
    burn_until(thread_time() + budget);
    return NULL;
}

KEEP void *renaming(void *unused) {
    work("early");
    work("late");
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[3];
    if (argc != 2)
        return 2;
    budget = atoll(argv[1]) * 1000000;
    prctl(PR_SET_NAME, "forked");
    if (fork() == 0) {
        work(NULL);
        return 0;
    }
    prctl(PR_SET_NAME, "heirs");
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, i == 0 ? renaming : work, NULL);
    prctl(PR_SET_NAME, "waiter");
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    wait(NULL);
    return 0;
}
