/* Preloaded, this makes perf_event_open refuse hardware events, as in most virtual machines. */
#include "perf_open.h"

static long open_event(struct request request) {
    return request.attr->type == PERF_TYPE_SOFTWARE ? pass_on(request) : refuse(ENOENT);
}
