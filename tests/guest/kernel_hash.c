/* Has the kernel hash data for a second, so that the time goes to the algorithm's module.
 *
 * Usage: kernel_hash ALGORITHM */
#include <linux/if_alg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../workloads/burn.h"

int main(int argc, char **argv) {
    static char data[65536];
    struct sockaddr_alg address = {.salg_family = AF_ALG, .salg_type = "hash"};
    if (argc != 2)
        return 2;
    snprintf((char *)address.salg_name, sizeof address.salg_name, "%s", argv[1]);

    int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
    if (bind(algorithm, (struct sockaddr *)&address, sizeof address) != 0) {
        perror(argv[1]);
        return 1;
    }
    int hash = accept(algorithm, NULL, NULL);
    while (thread_time() < 1000000000LL)
        if (write(hash, data, sizeof data) < 0)
            return 1;
    return 0;
}
