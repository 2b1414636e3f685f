/* Preloaded into operf, this appends to the file "periods" each period that a timer is opened
 * with. It also hides any hardware counters, since a program's clocks tell time and not cycles. */
#include "../../tests/workloads/perf_open.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void note_period(const struct perf_event_attr *event) {
    if (event->type != PERF_TYPE_SOFTWARE || event->config > PERF_COUNT_SW_TASK_CLOCK) return;
    if (!event->sample_period) return;
    int file = open("periods", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    unsigned long long period = event->sample_period;
    dprintf(file, "%llu\n", event->freq ? 1000000000 / period : period);
    close(file);
}

static long open_event(struct request request) {
    const struct perf_event_attr *event = request.attr;
    if (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_RAW) return refuse(ENOENT);
    note_period(event);
    return pass_on(request);
}
