// Prints the offsets that the reader of CPython's frames must have, from one version's headers.
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <stdio.h>

#define V PY_VERSION_HEX
#if V >= 0x03090000
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#elif V >= 0x03080000
#include <internal/pycore_pystate.h>
#elif V >= 0x03070000
#include <internal/pystate.h>
#endif
#if V >= 0x030e0000
#include <internal/pycore_interpframe.h>
#elif V >= 0x030b0000
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, type, field) printf(#name ": %zu,\n", offsetof(type, field))

int main(void) {
#if V >= 0x03070000
    SHOW(interpreters, _PyRuntimeState, interpreters.head);
#else
    SHOW(interpreters, PyThreadState, interp);
#endif
    SHOW(next_interpreter, PyInterpreterState, next);
    SHOW(next_thread, PyThreadState, next);
    SHOW(thread_id, PyThreadState, thread_id);
    SHOW(file, PyCodeObject, co_filename);
    SHOW(first_line, PyCodeObject, co_firstlineno);
#if V >= 0x030a0000
    SHOW(lines, PyCodeObject, co_linetable);
#else
    SHOW(lines, PyCodeObject, co_lnotab);
#endif

#if V < 0x030b0000
    SHOW(threads, PyInterpreterState, tstate_head);
    SHOW(current, PyThreadState, frame);
    SHOW(caller, PyFrameObject, f_back);
    SHOW(code, PyFrameObject, f_code);
    SHOW(position, PyFrameObject, f_lasti);
    SHOW(name, PyCodeObject, co_name);
#else
    SHOW(threads, PyInterpreterState, threads.head);
    SHOW(caller, _PyInterpreterFrame, previous);
    SHOW(owner, _PyInterpreterFrame, owner);
    SHOW(name, PyCodeObject, co_qualname);
    SHOW(bytecode, PyCodeObject, co_code_adaptive);
#if V < 0x030d0000
    SHOW(current, PyThreadState, cframe);
    SHOW(evaluator_frame, _PyCFrame, current_frame);
    SHOW(code, _PyInterpreterFrame, f_code);
    SHOW(position, _PyInterpreterFrame, prev_instr);
#else
    SHOW(current, PyThreadState, current_frame);
    SHOW(code, _PyInterpreterFrame, f_executable);
    SHOW(position, _PyInterpreterFrame, instr_ptr);
#endif
#if V < 0x030c0000
    SHOW(frame_size, PyCodeObject, co_stacksize);
    SHOW(is_entry, _PyInterpreterFrame, is_entry);
    SHOW(locals, PyCodeObject, co_nlocalsplus);
#else
    SHOW(frame_size, PyCodeObject, co_framesize);
#endif
#endif

#if V < 0x03000000
    SHOW(bytes, PyStringObject, ob_sval);
#else
    SHOW(bytes, PyBytesObject, ob_sval);
    printf("ascii: %zu,\nunicode: %zu,\n", sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject));
#endif
    return 0;
}
