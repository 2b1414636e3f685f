/* Built with -DLIBRARY, a library whose function `hot` has no exported name. Otherwise:
 *
 *     libraries keep|delete MILLISECONDS LIBRARY...
 *
 * loads all the libraries, deleting each at once if asked to, and then runs each for that long. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

#ifdef LIBRARY

static KEEP void hot(long long deadline) { burn_until(deadline); }

int entry(long long deadline) {
    hot(deadline);
    return 0;
}

#else

int main(int argc, char **argv) {
    int (*entries[argc])(long long);
    for (int i = 3; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (!library || (!strcmp(argv[1], "delete") && unlink(argv[i])))
            return 1;
        entries[i] = (int (*)(long long))dlsym(library, "entry");
    }
    for (int i = 3; i < argc; i++)
        entries[i](thread_time() + atoll(argv[2]) * 1000000);
    return 0;
}

#endif
