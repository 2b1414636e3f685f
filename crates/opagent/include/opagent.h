/* libopagent: tells the profiler about code that is generated at run time.
 *
 * Link with -lopagent. Any thread may call any function, and no profiler need be running.
 * Unless said otherwise, a function returns 0, or -1 with errno set.
 *
 * SPDX-License-Identifier: MIT */
#ifndef OPAGENT_H
#define OPAGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void *op_agent_t;

/* The source line of the code from vma up to the next entry's. */
struct debug_line_info {
    unsigned long vma;
    unsigned int lineno;
    char const *filename;
};

/* Returns a handle for the other calls, or NULL with errno set. */
op_agent_t op_open_agent(void);

int op_close_agent(op_agent_t agent);

/* Says that the function `name` now has the `size` bytes at address `vma`. `code` points to
 * those bytes or to a copy of them; if it is NULL, the function cannot be disassembled. */
int op_write_native_code(op_agent_t agent, char const *name, uint64_t vma, void const *code,
                         unsigned int size);

/* Gives the lines of the function that was last written with this `code` pointer. */
int op_write_debug_line_info(op_agent_t agent, void const *code, size_t count,
                             struct debug_line_info const *lines);

/* Says that the function at address `vma` is gone. The address UINT64_MAX is reserved for the
 * JVMTI agent. */
int op_unload_native_code(op_agent_t agent, uint64_t vma);

/* The version of this interface, which is 1.0. */
int op_major_version(void);
int op_minor_version(void);

#ifdef __cplusplus
}
#endif

#endif
