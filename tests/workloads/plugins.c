/* Loads ./first.so and ./second.so in turn, and spends 75 and 25% of its time in them.
 * Fails unless they get the same address. Build them from this file with -DPLUGIN=NAME. */
#include <dlfcn.h>
#include <stdint.h>

#include "burn.h"

#ifdef PLUGIN
void PLUGIN(long long time) { burn_until(thread_time() + time); }
#else
static uintptr_t run(const char *path, const char *name, long long time) {
    void *library = dlopen(path, RTLD_NOW);
    void (*function)(long long) = (void (*)(long long))dlsym(library, name);
    function(time);
    dlclose(library);
    return (uintptr_t)function >> 16;
}

int main(void) {
    for (int round = 0; round < 40; round++)
        if (run("./first.so", "first", 15000000) != run("./second.so", "second", 5000000))
            return 1;
    return 0;
}
#endif
