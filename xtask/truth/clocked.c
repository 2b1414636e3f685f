/* Does what a script says, and keeps the clocks of each of its functions.
 *
 * It prints its pid, reads the script from stdin, runs it under the thread name "judged", and
 * prints the clocks. src/script.rs writes the script, and src/clocks.rs reads the clocks. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_CREWS = 8, MAX_STEPS = 128, MAX_WIDTH = 2000, CHUNK = 1 << 20 };

/* Each function that a script can name, and what the function does. */
#define STEPS(X)                                                                                   \
    X(work_0, work) X(work_1, work) X(work_2, work) X(work_3, work)                                \
    X(pace_0, pace) X(pace_1, pace)                                                                \
    X(sleep_0, doze) X(sleep_1, doze) X(sleep_2, doze) X(sleep_3, doze)                            \
    X(meet_0, meet) X(meet_1, meet)                                                                \
    X(call_0, call) X(fault_0, fault)

#define INDEX(name, action) INDEX_##name,
enum { STEPS(INDEX) STEP_FUNCTIONS, ELSEWHERE = STEP_FUNCTIONS, BIRTH, ACCOUNTS };
#define NAME(name, action) #name,
static const char *const names[] = {STEPS(NAME) "[elsewhere]", "[birth]"};

/* All times are in nanoseconds. src/clocks.rs says what the fields mean. */
struct account {
    long long own, cpu, stolen, ready, blocked, stretches, faults;
};

struct reading {
    long long wall, cpu, ready, stretches;
};

struct crew {
    char runner[16];
    int tasks, width, rounds, beside, batch, steps;
    int function[MAX_STEPS];
    double length[MAX_STEPS];
    pthread_barrier_t barrier;
    pthread_t threads[MAX_WIDTH];
};

struct task {
    struct crew *crew;
    int schedstat;
    double deadline;
    struct reading last;
    struct account accounts[ACCOUNTS];
};

/* What an action says about the time that it took. */
struct outcome {
    long long own, faults;
    bool may_block;
};

static struct account *totals;
static double spins_per_ns, random_bytes_per_ns, ns_per_clock_read;
static int urandom;
static char chunk[CHUNK];

#define INLINE static inline __attribute__((always_inline))

INLINE long long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

INLINE void spin(long long spins) {
    /* A chain of multiplications runs at one speed wherever the linker puts it. */
    for (unsigned long value = 3; spins > 0; spins--) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

static struct reading read_clocks(int schedstat) {
    /* Reading the CPU clock often ends a time slice, so the wait that follows is read after it. */
    struct reading reading = {.cpu = now(CLOCK_THREAD_CPUTIME_ID)};
    long long before;
    char text[96], *rest;
    /* A preemption between the next two clocks would show in only one of them. */
    int tries = 0;
    do {
        before = now(CLOCK_MONOTONIC);
        ssize_t length = pread(schedstat, text, sizeof text - 1, 0);
        if (length <= 0) err(1, "schedstat");
        text[length] = 0;
        reading.wall = now(CLOCK_MONOTONIC);
    } while (reading.wall - before > 30000 && ++tries < 4);
    reading.ready = strtoll(strchr(text, ' '), &rest, 10);
    reading.stretches = strtoll(rest, NULL, 10);
    return reading;
}

/* Charges a function with all that has happened since the last reading. */
static void charge(struct task *task, int function, struct outcome outcome) {
    struct reading reading = read_clocks(task->schedstat);
    struct account *account = &task->accounts[function];
    long long cpu = reading.cpu - task->last.cpu, ready = reading.ready - task->last.ready;
    long long rest = reading.wall - task->last.wall - cpu - ready;
    account->own += outcome.own < cpu ? outcome.own : cpu;
    account->faults += outcome.faults;
    account->cpu += cpu;
    account->ready += ready;
    *(outcome.may_block ? &account->blocked : &account->stolen) += rest;
    account->stretches += reading.stretches - task->last.stretches;
    task->last = reading;
}

INLINE struct outcome work(struct task *task, double length) {
    (void)task;
    long long began = now(CLOCK_MONOTONIC);
    spin(length * spins_per_ns);
    return (struct outcome){.own = now(CLOCK_MONOTONIC) - began};
}

/* Works until a deadline that does not depend on when the last step ended. */
INLINE struct outcome pace(struct task *task, double length) {
    long long began = now(CLOCK_MONOTONIC), time = began, reads = 0;
    task->deadline += length;
    for (; time < task->deadline; reads++) {
        spin(2000 * spins_per_ns);
        time = now(CLOCK_MONOTONIC);
    }
    return (struct outcome){.own = time - began - reads * ns_per_clock_read};
}

INLINE struct outcome doze(struct task *task, double length) {
    (void)task;
    struct timespec left = {length / 1e9, (long long)length % 1000000000};
    while (nanosleep(&left, &left) && errno == EINTR) {
    }
    return (struct outcome){.may_block = true};
}

INLINE struct outcome meet(struct task *task, double length) {
    (void)length;
    pthread_barrier_wait(&task->crew->barrier);
    return (struct outcome){.may_block = true};
}

/* Spends the whole length in one system call. */
INLINE struct outcome call(struct task *task, double length) {
    (void)task;
    static struct iovec parts[1024];
    int count = 0;
    for (double left = length * random_bytes_per_ns; left >= 1 && count < 1024; left -= CHUNK)
        parts[count++] = (struct iovec){chunk, left < CHUNK ? left : CHUNK};
    if (readv(urandom, parts, count) < 0) err(1, "/dev/urandom");
    return (struct outcome){0};
}

INLINE struct outcome fault(struct task *task, double length) {
    long page = sysconf(_SC_PAGESIZE), size = 64 * page, faults = 0;
    do {
        volatile char *pages =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED) err(1, "mmap");
        for (long offset = 0; offset < size; offset += page, faults++) pages[offset] = 1;
        munmap((void *)pages, size);
    } while (now(CLOCK_THREAD_CPUTIME_ID) < task->last.cpu + length);
    return (struct outcome){.faults = faults};
}

/* The clocks are read below the function's frame, so a stack agrees with the account. */
#define DEFINE(name, action)                                                                       \
    static __attribute__((noipa)) void name(struct task *task, double length) {                    \
        charge(task, INDEX_##name, action(task, length));                                          \
        __asm__ volatile("");                                                                      \
    }
STEPS(DEFINE)
#define POINTER(name, action) name,
static void (*const functions[])(struct task *, double) = {STEPS(POINTER)};

static void run_rounds(struct task *task, struct crew *crew) {
    task->crew = crew;
    task->deadline = task->last.wall;
    for (int round = 0; round < crew->rounds; round++)
        for (int step = 0; step < crew->steps; step++)
            functions[crew->function[step]](task, crew->length[step]);
}

static int open_schedstat(void) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/schedstat", gettid());
    int schedstat = open(path, O_RDONLY);
    if (schedstat < 0) err(1, "%s", path);
    return schedstat;
}

static void add_to_totals(const struct task *task) {
    for (int index = 0; index < ACCOUNTS; index++) {
#define ADD(field)                                                                                 \
    __atomic_fetch_add(&totals[index].field, task->accounts[index].field, __ATOMIC_RELAXED)
        ADD(own), ADD(cpu), ADD(stolen), ADD(ready), ADD(blocked), ADD(stretches), ADD(faults);
    }
}

static void *run_task(void *argument) {
    struct crew *crew = argument;
    long long entered = now(CLOCK_MONOTONIC);
    /* Under this policy a wake-up does not preempt, as if the run queue were long. */
    if (crew->batch) sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    /* The kernel's clocks of a new task start at zero, so the first reading covers its birth. */
    struct task task = {.schedstat = open_schedstat(), .last.wall = entered};
    charge(&task, BIRTH, (struct outcome){.may_block = true});
    if (task.accounts[BIRTH].blocked < 0) task.accounts[BIRTH].blocked = 0;
    run_rounds(&task, crew);
    add_to_totals(&task);
    close(task.schedstat);
    return NULL;
}

static void start_tasks(struct crew *crew) {
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 256 << 10);
    for (int index = 0; index < crew->width; index++) {
        if (!strcmp(crew->runner, "threads")) {
            errno = pthread_create(&crew->threads[index], &small_stack, run_task, crew);
            if (errno) err(1, "pthread_create");
        } else {
            pid_t child = fork();
            if (child < 0) err(1, "fork");
            if (child == 0) run_task(crew), _exit(0);
        }
    }
}

static void join_tasks(struct crew *crew) {
    for (int index = 0, status; index < crew->width; index++) {
        if (!strcmp(crew->runner, "threads")) pthread_join(crew->threads[index], NULL);
        else if (wait(&status) < 0 || status) errx(1, "a child failed");
    }
}

/* Starts or joins a crew's tasks, `width` at a time. A forked child has this frame as well, so
 * a stack could not tell whose time it is, and the account is not named after the function. */
static void run_crew(struct task *task, struct crew *crew, bool start, bool join) {
    for (int done = 0; done < crew->tasks; done += crew->width) {
        if (start) start_tasks(crew);
        if (join) join_tasks(crew);
    }
    charge(task, ELSEWHERE, (struct outcome){.may_block = true});
}

static int read_script(struct crew *crews) {
    int count = 0;
    for (struct crew *crew = crews; count < MAX_CREWS; crew++, count++) {
        if (scanf("%15s %d %d %d %d %d %d", crew->runner, &crew->tasks, &crew->width,
                  &crew->rounds, &crew->beside, &crew->batch, &crew->steps) != 7)
            break;
        if (crew->width > MAX_WIDTH || crew->steps > MAX_STEPS) errx(1, "a crew is too large");
        pthread_barrier_init(&crew->barrier, NULL, crew->width);
        for (int step = 0; step < crew->steps; step++) {
            char name[16];
            int *function = &crew->function[step];
            if (scanf("%15s %lf", name, &crew->length[step]) != 2) errx(1, "a step is missing");
            while (strcmp(names[*function], name))
                if (++*function == STEP_FUNCTIONS) errx(1, "there is no function %s", name);
        }
    }
    if (!feof(stdin)) errx(1, "the script has a bad crew, or too many");
    return count;
}

/* The least CPU time that `statement` takes in five tries. */
#define FASTEST(statement)                                                                         \
    ({                                                                                             \
        double least = 1e18;                                                                       \
        for (int try = 0; try < 5; try++) {                                                        \
            long long began = now(CLOCK_THREAD_CPUTIME_ID);                                        \
            statement;                                                                             \
            long long took = now(CLOCK_THREAD_CPUTIME_ID) - began;                                 \
            if (took > 0 && took < least) least = took;                                            \
        }                                                                                          \
        least;                                                                                     \
    })

static void prepare(void) {
    urandom = open("/dev/urandom", O_RDONLY);
    spins_per_ns = 100000 / FASTEST(spin(100000));
    ns_per_clock_read = FASTEST(for (int i = 0; i < 1000; i++) now(CLOCK_MONOTONIC)) / 1000;
    random_bytes_per_ns = 32768 / FASTEST(if (read(urandom, chunk, 32768) < 0) err(1, "urandom"));
    totals = mmap(NULL, ACCOUNTS * sizeof *totals, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    /* Each thread holds a descriptor. Growing their table later would block the threads. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    close(dup2(urandom, MAX_WIDTH + 40));
}

/* The CPU time of this process and its children, which includes the ends of their tasks. */
static long long used_cpu(void) {
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return now(CLOCK_PROCESS_CPUTIME_ID) +
           (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000000LL +
           (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000LL;
}

int main(void) {
    static struct crew crews[MAX_CREWS];
    prepare();
    struct task task = {.schedstat = open_schedstat()};
    printf("%d\n", getpid());
    fflush(stdout);
    int count = read_script(crews);

    prctl(PR_SET_NAME, "judged");
    task.last = read_clocks(task.schedstat);
    long long began = task.last.wall, used_before = used_cpu();
    for (struct crew *crew = crews; crew < crews + count; crew++) {
        if (!strcmp(crew->runner, "main")) run_rounds(&task, crew);
        else run_crew(&task, crew, true, !crew->beside);
    }
    for (struct crew *crew = crews; crew < crews + count; crew++)
        if (crew->beside) run_crew(&task, crew, false, true);
    prctl(PR_SET_NAME, "finished");

    add_to_totals(&task);
    printf("%lld %lld\n", task.last.wall - began, used_cpu() - used_before);
    for (int index = 0; index < ACCOUNTS; index++) {
        struct account *total = &totals[index];
        printf("%s %lld %lld %lld %lld %lld %lld %lld\n", names[index], total->own, total->cpu,
               total->stolen, total->ready, total->blocked, total->stretches, total->faults);
    }
    return 0;
}
