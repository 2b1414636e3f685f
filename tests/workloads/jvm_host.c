/* Embeds a JVM and has a handler of its own for SIGQUIT, as a database with Java procedures has.
 * It prints "ready", then "quit" for each signal, and ends with its input.
 *
 * Usage: jvm_host LIBJVM [JVM_OPTION] */
#include <assert.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* JNI's JavaVMOption and JavaVMInitArgs, so that this compiles without a JDK. */
struct option {
    char *text;
    void *extra;
};

struct settings {
    int version, option_count;
    struct option *options;
    unsigned char ignores_unknown;
};

static void on_quit(int number) {
    (void)number;
    if (write(STDOUT_FILENO, "quit\n", 5) < 0)
        _exit(1);
}

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
    assert(library != NULL);
    int (*create)(void **, void **, struct settings *);
    *(void **)&create = dlsym(library, "JNI_CreateJavaVM");
    struct option option = {.text = arguments[2]};
    struct settings settings = {.version = 0x10006, .option_count = count - 2, .options = &option};
    void *vm, *env;
    assert(create(&vm, &env, &settings) == 0);
    signal(SIGQUIT, on_quit);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
    }
    _exit(0);
}
