/* Preloaded into operf, this appends to the file "periods" each period that a timer is opened
 * with. It also hides any hardware counters, since a program's clocks tell time and not cycles. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static long (*real_syscall)(long, ...);

static void note_period(const struct perf_event_attr *event) {
    if (event->type != PERF_TYPE_SOFTWARE || event->config > PERF_COUNT_SW_TASK_CLOCK) return;
    if (!event->sample_period) return;
    int file = open("periods", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    unsigned long long period = event->sample_period;
    dprintf(file, "%llu\n", event->freq ? 1000000000 / period : period);
    close(file);
}

long syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int index = 0; index < 6; index++) words[index] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open) {
        const struct perf_event_attr *event = (const void *)words[0];
        if (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_RAW) {
            errno = ENOENT;
            return -1;
        }
        note_period(event);
    }
    if (!real_syscall) real_syscall = dlsym(RTLD_NEXT, "syscall");
    return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
