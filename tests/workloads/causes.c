/* Threads that wait for known causes, and are named after them.
 *
 * Usage: causes convoy | kinds. The process's id is printed. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum { MS = 1000, WORKERS = 4, ROUNDS = 6 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t is_held, is_done;
static volatile int releases;
static int ends[2];

/* Starts a thread that has its name from the beginning. */
static pthread_t start(const char *name, void *(*run)(void *)) {
    pthread_t thread;
    pthread_setname_np(pthread_self(), name);
    pthread_create(&thread, NULL, run, NULL);
    pthread_setname_np(pthread_self(), "janitor");
    return thread;
}

KEEP void lookup(void) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    releases++;
}

KEEP void rebuild_index(int ms) {
    pthread_mutex_lock(&mutex);
    pthread_barrier_wait(&is_held);
    usleep(ms * MS);
    pthread_mutex_unlock(&mutex);
    releases++;
}

static void *worker(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&is_held);
        lookup();
        pthread_barrier_wait(&is_done);
    }
    return unused;
}

/* The janitor wakes one worker, and each worker the next. One wait outlasts two checkpoints. */
static void convoy(void) {
    pthread_t workers[WORKERS];
    pthread_barrier_init(&is_held, NULL, WORKERS + 1);
    pthread_barrier_init(&is_done, NULL, WORKERS + 1);
    for (int i = 0; i < WORKERS; i++)
        workers[i] = start("worker", worker);
    for (int round = 0; round < ROUNDS; round++) {
        rebuild_index(round == 2 ? 1800 : 60);
        pthread_barrier_wait(&is_done);
    }
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

static void *for_lock(void *unused) {
    lookup();
    return unused;
}

static void *for_peer(void *unused) {
    char byte;
    return read(ends[0], &byte, 1) == 1 ? unused : ends;
}

static void *for_poll(void *unused) {
    poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1);
    return unused;
}

static void *for_sleep(void *unused) {
    usleep(200 * MS);
    poll(NULL, 0, 200);
    select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 200 * MS});
    return unused;
}

static void *for_child(void *unused) {
    wait(NULL);
    return unused;
}

/* The child is stopped in the middle of a `poll`. */
static void kinds(void) {
    if (pipe(ends) != 0)
        return;
    pthread_setname_np(pthread_self(), "stopped");
    pid_t child = fork();
    if (child == 0) {
        for_poll(NULL);
        _exit(0);
    }
    usleep(20 * MS);
    kill(child, SIGSTOP);
    pthread_mutex_lock(&mutex);
    pthread_t threads[] = {start("lock", for_lock), start("peer", for_peer),
                           start("poll", for_poll), start("sleep", for_sleep),
                           start("child", for_child)};
    pthread_join(threads[3], NULL);
    pthread_mutex_unlock(&mutex);
    if (write(ends[1], "..", 2) == 2)
        kill(child, SIGCONT);
    for (int i = 0; i < 5; i++)
        if (i != 3)
            pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    (strcmp(argv[1], "convoy") == 0 ? convoy : kinds)();
    printf("%d\n", getpid());
    return 0;
}
