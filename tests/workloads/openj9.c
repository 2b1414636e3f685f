/* Treats a JVMTI agent as OpenJ9 does, where that differs from HotSpot:
 *
 * - A method comes with no map, and with a structure of OpenJ9's own in place of HotSpot's records.
 *   Here that points to memory that cannot be read.
 * - Events come from another thread, for which GenerateEvents waits.
 * - A running JVM may refuse line numbers.
 * - Agent_OnUnload is called once for each load, and then the library is closed.
 *
 * Usage: openj9 AGENT Agent_OnLoad|Agent_OnAttach. It runs its one method for half a second. */
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { VM_INIT = 50, METHOD_LOAD = 68, NOT_AVAILABLE = 98, MUST_POSSESS_CAPABILITY = 99 };

/* The specification counts functions from 1. */
static void *numbered[160], *env = numbered + 1, *vm_functions[8], *vm = vm_functions;
static void *callbacks[40];
static int is_live, has_lines, is_enabled[100];
static unsigned char *code;
static void *unreadable;

#define UNUSED __attribute__((unused))

static int get_env(UNUSED void *self, void **out, UNUSED int version) {
    *out = &env;
    return 0;
}

static int add_capabilities(UNUSED void *self, const void *wanted) {
    const struct {
        unsigned before : 11, source_file_names : 1, line_numbers : 1;
    } *bits = wanted;
    if (is_live && (bits->source_file_names || bits->line_numbers)) return NOT_AVAILABLE;
    has_lines |= bits->line_numbers;
    return 0;
}

static int set_callbacks(UNUSED void *self, void *table, int size) {
    memcpy(callbacks, table, size);
    return 0;
}

static int set_mode(UNUSED void *self, int mode, int event, UNUSED void *thread, ...) {
    is_enabled[event] = mode;
    return 0;
}

static void *send_method(void *result) {
    void (*load)(void *, void *, int, void *, int, void *, void *) = callbacks[METHOD_LOAD - VM_INIT];
    if (is_enabled[METHOD_LOAD]) load(&env, &code, 64, code, 0, NULL, unreadable);
    return result;
}

static int generate_events(UNUSED void *self, int event) {
    pthread_t thread;
    if (event != METHOD_LOAD) return 0;
    return pthread_create(&thread, NULL, send_method, NULL) || pthread_join(thread, NULL);
}

static int give(char **out, const char *text) {
    *out = strdup(text);
    return 0;
}

static int property(UNUSED void *self, const char *name, char **out) {
    return strcmp(name, "java.vm.name") ? NOT_AVAILABLE : give(out, "Eclipse OpenJ9 VM");
}

static int class_of(UNUSED void *self, void *method, void **out) {
    *out = method;
    return 0;
}

static int signature(UNUSED void *self, UNUSED void *class, char **out) {
    return give(out, "LMock;");
}

static int source_file(UNUSED void *self, UNUSED void *class, char **out) {
    return give(out, "Mock.java");
}

static int method_name(UNUSED void *self, UNUSED void *method, char **name, char **descriptor) {
    return give(name, "spin") || give(descriptor, "(J)V");
}

static int line_numbers(UNUSED void *self, UNUSED void *method, int *count, void **out) {
    struct {
        int64_t bytecode;
        int line;
    } lines[] = {{0, 7}, {4, 8}};
    if (!has_lines) return MUST_POSSESS_CAPABILITY;
    *count = 2;
    *out = memcpy(malloc(sizeof lines), lines, sizeof lines);
    return 0;
}

static int deallocate(UNUSED void *self, void *memory) {
    free(memory);
    return 0;
}

static void spin(volatile long steps) {
    while (steps > 0) steps--;
}

int main(int argc, char **argv) {
    assert(argc == 3);
    numbered[2] = set_mode, numbered[47] = deallocate, numbered[48] = signature;
    numbered[50] = source_file, numbered[64] = method_name, numbered[65] = class_of;
    numbered[70] = line_numbers, numbered[122] = set_callbacks, numbered[123] = generate_events;
    numbered[131] = property, numbered[142] = add_capabilities;
    vm_functions[6] = get_env;

    int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    unreadable = mmap(NULL, 64, PROT_NONE, anonymous, -1, 0);
    code = mmap(NULL, 64, PROT_READ | PROT_WRITE | PROT_EXEC, anonymous, -1, 0);
    memcpy(code, spin, 64);
    __builtin___clear_cache((char *)code, (char *)code + 64);

    void *agent = dlopen(argv[1], RTLD_LAZY);
    assert(agent);
    int (*start)(void *, const char *, void *) = dlsym(agent, argv[2]);
    is_live = !strcmp(argv[2], "Agent_OnAttach");
    for (int i = 0; i < 2; i++) assert(start(&vm, "", NULL) == 0);
    if (!is_live && is_enabled[VM_INIT]) {
        is_live = 1;
        ((void (*)(void *, void *, void *))callbacks[0])(&env, NULL, NULL);
    }

    while (clock() < CLOCKS_PER_SEC / 2) ((void (*)(long))code)(1000000);

    for (int i = 0; i < 2; i++) ((void (*)(void *))dlsym(agent, "Agent_OnUnload"))(&vm);
    return dlclose(agent);
}
