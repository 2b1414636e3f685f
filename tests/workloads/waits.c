/* Threads that wait in known ways. Each prints what its own clocks saw, as NAME MILLISECONDS.
 *
 * Usage: waits mixed | crowded | rally | stuck | renamed | requests */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

enum { MS = 1000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, taken;
static volatile int is_over;

INLINE long long now(void) { return clock_ns(CLOCK_MONOTONIC); }

INLINE void tell(const char *name, long long ns) { printf("%s %lld\n", name, ns / MS); }

/* Each of these returns how long it took, which also keeps it from ending in a jump. */
KEEP long long compute(long long ns) {
    long long start = now();
    burn_until(thread_time() + ns);
    return now() - start;
}

KEEP long long nap(int times) {
    long long start = now();
    while (times--)
        nanosleep(&(struct timespec){.tv_nsec = MS / 5}, NULL);
    return now() - start;
}

KEEP long long wait_for_lock(void) {
    long long start = now();
    sem_post(&wanted);
    sem_wait(&taken);
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return now() - start;
}

KEEP long long await_byte(int from) {
    long long start = now();
    char byte;
    return read(from, &byte, 1) == 1 ? now() - start : -1;
}

static void *worker(void *unused) {
    long long start = now(), computed = 0, napped = 0, locked = 0;
    pthread_setname_np(pthread_self(), "worker");
    for (int round = 0; round < 5; round++) {
        computed += compute(60 * MS);
        napped += nap(500);
        locked += wait_for_lock();
    }
    tell("compute", computed);
    tell("nap", napped);
    tell("wait_for_lock", locked);
    tell("life", now() - start);
    return unused;
}

static void mixed(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    for (int round = 0; round < 5; round++) {
        sem_wait(&wanted);
        pthread_mutex_lock(&lock);
        sem_post(&taken);
        usleep(150000);
        pthread_mutex_unlock(&lock);
    }
    pthread_join(thread, NULL);
}

static void *busy(void *unused) {
    while (!is_over)
        burn(1000);
    return unused;
}

static void *napper(void *unused) {
    long long ready = 0;
    pthread_setname_np(pthread_self(), "napper");
    for (long long end = now() + 1500LL * MS; now() < end;) {
        compute(MS / 5);
        nap(1);
    }
    FILE *statistics = fopen("/proc/thread-self/schedstat", "r");
    if (statistics && fscanf(statistics, "%*d %lld", &ready) == 1)
        tell("ready", ready);
    is_over = 1;
    return unused;
}

static void crowded(void) {
    cpu_set_t one;
    pthread_t threads[4];
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, i < 3 ? busy : napper, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

/* Two processes pass a byte back and forth as fast as they can. */
static void rally(void) {
    int pipes[2][2];
    if (pipe(pipes[0]) || pipe(pipes[1]))
        return;
    int is_child = fork() == 0;
    long long end = now() + 700 * MS;
    close(pipes[!is_child][1]);
    if (is_child)
        await_byte(pipes[0][0]);
    while ((is_child || now() < end) && write(pipes[is_child][1], "", 1) == 1)
        if (await_byte(pipes[!is_child][0]) < 0)
            break;
}

static void *reader(void *unused) {
    pthread_setname_np(pthread_self(), "reader");
    puts("ready");
    fflush(stdout);
    await_byte(0);
    return unused;
}

static void stuck(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, reader, NULL);
    pthread_join(thread, NULL);
}

static void *request(void *unused) {
    usleep(1000);
    return unused;
}

static void requests(void) {
    for (int i = 0; i < 500; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, request, NULL);
        pthread_join(thread, NULL);
    }
}

static void renamed(void) {
    long long start = now();
    compute(100 * MS);
    usleep(300000);
    pthread_setname_np(pthread_self(), "second <b>");
    tell("from", now() - start);
    compute(150 * MS);
    tell("to", now() - start);
    usleep(200000);
}

int main(int count, char **words) {
    const char *names[] = {"mixed", "crowded", "rally", "stuck", "renamed", "requests"};
    void (*scenes[])(void) = {mixed, crowded, rally, stuck, renamed, requests};
    sem_init(&wanted, 0, 0);
    sem_init(&taken, 0, 0);
    for (int i = 0; i < 6 && count == 2; i++)
        if (!strcmp(words[1], names[i]))
            return scenes[i](), 0;
    return 2;
}
