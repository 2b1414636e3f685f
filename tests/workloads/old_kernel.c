/* Preloaded, this makes perf_event_open refuse what Linux 3.10 does not know. */
#include "perf_open.h"

#include <stdio.h>

static int is_too_new(const struct perf_event_attr *attr, long flags) {
    return attr->mmap2 || attr->comm_exec || attr->use_clockid || flags & PERF_FLAG_FD_CLOEXEC ||
           attr->read_format >= 16 || attr->sample_type >= PERF_SAMPLE_IDENTIFIER ||
           (attr->type == PERF_TYPE_SOFTWARE && attr->config >= PERF_COUNT_SW_DUMMY);
}

static long open_event(struct request request) {
    if (!is_too_new(request.attr, request.flags))
        return pass_on(request);
    fputs("old kernel: refused\n", stderr);
    return refuse(EINVAL);
}
