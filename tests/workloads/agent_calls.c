/* Checks what libopagent's functions return, then has four threads write 500 functions each.
 * It prints its pid. */
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "opagent.h"

static const char code[64];

#define REFUSED(call) (errno = 0, (call) == -1 && errno == EINVAL)

static void *compile(void *argument) {
    uintptr_t thread = (uintptr_t)argument;
    op_agent_t agent = op_open_agent();
    assert(agent != NULL);
    for (unsigned i = 0; i < 500; i++) {
        char name[32];
        snprintf(name, sizeof name, "written_%u_%u", (unsigned)thread, i);
        uint64_t address = 0x100000 * (thread + 1) + i * sizeof code;
        assert(op_write_native_code(agent, name, address, i % 2 ? code : NULL, sizeof code) == 0);
    }
    assert(op_close_agent(agent) == 0);
    return NULL;
}

int main(void) {
    struct debug_line_info line = {0x1000, 1, "a.c"};
    assert(op_major_version() == 1 && op_minor_version() == 0);
    assert(REFUSED(op_close_agent(NULL)));
    assert(REFUSED(op_write_native_code(NULL, "f", 0x1000, code, 1)));
    assert(REFUSED(op_write_debug_line_info(NULL, code, 1, &line)));
    assert(REFUSED(op_unload_native_code(NULL, 0x1000)));

    op_agent_t agent = op_open_agent();
    if (agent == NULL) {
        perror("op_open_agent");
        return 1;
    }
    assert(op_write_debug_line_info(agent, code, 0, NULL) == 0);
    assert(REFUSED(op_write_debug_line_info(agent, code, 1, NULL)));
    assert(op_close_agent(agent) == 0);

    pthread_t threads[4];
    for (uintptr_t i = 0; i < 4; i++)
        assert(pthread_create(&threads[i], NULL, compile, (void *)i) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", getpid());
    return 0;
}
