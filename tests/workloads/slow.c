/* Usage: slow CAUSE [healthy]
 * Each cause makes the program slow in one way. Its healthy twin does the same work without it. A pool
 * of threads with nothing to do waits beside most, in every way that such threads wait. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define MS 1000000LL

static int healthy, queue[2], backend[2], unused[2];
static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static void (*handler)(int);
static sem_t free_workers;

INLINE void compute(long long time) { burn_until(thread_time() + time); }

static pthread_t start(const char *name, void *(*body)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument))
        abort();
    pthread_setname_np(thread, name);
    return thread;
}

KEEP static void *idle(void *way) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    sem_t semaphore;
    char byte;
    sem_init(&semaphore, 0, 0);
    pthread_mutex_lock(&mutex);
    for (;;)
        if (!strcmp(way, "condition"))
            pthread_cond_wait(&condition, &mutex);
        else if (!strcmp(way, "semaphore"))
            sem_wait(&semaphore);
        else if (!strcmp(way, "poll"))
            poll(NULL, 0, 100);
        else if (!strcmp(way, "sleep"))
            usleep(100000);
        else if (read(unused[0], &byte, 1) < 0)
            return NULL;
}

KEEP static int next_request(void) {
    unsigned char request;
    return read(queue[0], &request, 1) == 1 ? request : -1;
}

KEEP static void parse(void) { compute(MS); }

KEEP static void handle(int request) {
    parse();
    handler(request);
    burn(1);
}

KEEP static void *worker(void *nothing) {
    for (int request; (request = next_request()) >= 0; sem_post(&free_workers))
        handle(request);
    return nothing;
}

/* Sends 100 requests to `count` workers, each 10 ms after one of those became free. */
static void serve(int count, void (*each)(int)) {
    pthread_t workers[4];
    handler = each;
    sem_init(&free_workers, 0, (unsigned)count);
    for (int i = 0; i < count; i++)
        workers[i] = start("worker", worker, NULL);
    for (unsigned char request = 0; request < 100; request++)
        if (sem_wait(&free_workers) || usleep(10000) || write(queue[1], &request, 1) != 1)
            abort();
    close(queue[1]);
    for (int i = 0; i < count; i++)
        pthread_join(workers[i], NULL);
}

INLINE void lookup(void) {
    pthread_mutex_lock(&cache);
    pthread_mutex_unlock(&cache);
}

KEEP static void use_cache(int request) {
    lookup();
    burn(request);
}

KEEP static void rebuild_index(void) {
    if (!healthy)
        pthread_mutex_lock(&cache);
    usleep(400000);
    if (!healthy)
        pthread_mutex_unlock(&cache);
    burn(1);
}

KEEP static void *janitor(void *nothing) {
    usleep(300000);
    rebuild_index();
    return nothing;
}

KEEP static void ask_backend(int request) {
    if (!healthy && (write(backend[0], &request, 1) != 1 || read(backend[0], &request, 1) != 1))
        abort();
}

KEEP static void *answer(void *nothing) {
    for (char byte; read(backend[1], &byte, 1) == 1;)
        if (usleep(4000) || write(backend[1], &byte, 1) != 1)
            abort();
    return nothing;
}

KEEP static void back_off(int request) {
    if (!healthy)
        usleep(4000);
    burn(request);
}

KEEP static void list_everything(int request) {
    if (request == 50 && !healthy)
        compute(150 * MS);
}

KEEP static void stop_once(int request) {
    if (request != 50 || healthy)
        return;
    pid_t server = getpid();
    if (!fork()) {
        kill(server, SIGSTOP);
        usleep(300000);
        _exit(kill(server, SIGCONT));
    }
    wait(NULL);
}

KEEP static void touch_fresh_pages(void) {
    char *pages = mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int at = 0; at < 1 << 20; at += 4096)
        pages[at] = 1;
    munmap(pages, 1 << 20);
}

KEEP static void read_bytewise(void) {
    static int file;
    if (!file)
        file = open("/dev/urandom", O_RDONLY);
    char bytes[512];
    for (int i = 0; i < 1000; i++)
        if (read(file, bytes, sizeof bytes) < 0)
            abort();
}

KEEP static void churn(void) {
    static void *volatile blocks[64];
    for (int i = 0; i < 10000; i++) {
        free(blocks[i % 64]);
        blocks[i % 64] = malloc(2000 + i % 7 * 100);
    }
}

KEEP static void nap(void) {
    usleep(50000);
    burn(1);
}

KEEP static void crunch(void) { compute(5 * MS); }

/* Repeats `step` for 0.2 s of CPU time. */
static void repeat(void (*step)(void)) {
    for (long long end = thread_time() + 200 * MS; thread_time() < end;)
        (healthy ? crunch : step)();
}

int main(int count, char **words) {
    static char *const ways[] = {"condition", "semaphore", "poll", "sleep", "read"};
    if (count < 2 || pipe(queue) || pipe(unused) || socketpair(AF_UNIX, SOCK_STREAM, 0, backend))
        return 1;
    healthy = count > 2;
    const char *cause = words[1];
    for (int way = 0; way < 5 && strcmp(cause, "script"); way++)
        start("pool", idle, ways[way]);
    if (!strcmp(cause, "lock")) {
        start("janitor", janitor, NULL);
        serve(4, use_cache);
    } else if (!strcmp(cause, "peer")) {
        start("backend", answer, NULL);
        serve(2, ask_backend);
    } else if (!strcmp(cause, "sleep")) {
        serve(2, back_off);
    } else if (!strcmp(cause, "burst")) {
        serve(1, list_everything);
    } else if (!strcmp(cause, "stopped")) {
        serve(1, stop_once);
    } else if (!strcmp(cause, "script")) {
        for (int round = 0; round < 8; round++)
            (healthy ? crunch : nap)();
    } else if (!strcmp(cause, "page_faults")) {
        repeat(touch_fresh_pages);
    } else if (!strcmp(cause, "system_calls")) {
        repeat(read_bytewise);
    } else if (!strcmp(cause, "allocator")) {
        repeat(churn);
    } else if (!strcmp(cause, "code")) {
        repeat(crunch);
    } else {
        usleep(500000);
    }
    return 0;
}
