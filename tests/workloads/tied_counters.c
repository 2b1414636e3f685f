/* Preloaded, this gives any machine hardware events, all of which count nanoseconds. As on POWER9,
 * the two branch events need the same counter, so a group with both is refused. */
#include "perf_open.h"

static long open_event(struct request request) {
    struct perf_event_attr *asked = request.attr;
    if (asked->type == PERF_TYPE_SOFTWARE)
        return pass_on(request);

    int is_in_group = (int)request.group != -1;
    if (is_in_group && asked->type == PERF_TYPE_HARDWARE &&
        (__u32)asked->config == PERF_COUNT_HW_BRANCH_MISSES)
        return refuse(EINVAL);
    /* The caller's struct may be longer than the one in these headers. */
    __u32 type = asked->type;
    __u64 config = asked->config;
    asked->type = PERF_TYPE_SOFTWARE;
    asked->config = PERF_COUNT_SW_CPU_CLOCK;
    long result = pass_on(request);
    asked->type = type;
    asked->config = config;
    return result;
}
