/* Syncs the file `synced`, closes it through io_uring, and then seeks 20 times in a pipe that has
 * got the file's descriptor. Exits with 3 if the kernel has no io_uring for this user. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
    struct io_uring_params ring = {0};
    int handle = syscall(SYS_io_uring_setup, 1, &ring), access = PROT_READ | PROT_WRITE;
    if (handle < 0)
        return 3;
    char *queue = mmap(NULL, ring.sq_off.array + 4, access, MAP_SHARED, handle, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request =
        mmap(NULL, sizeof *request, access, MAP_SHARED, handle, IORING_OFF_SQES);

    int file = open("synced", O_WRONLY | O_CREAT, 0600), ends[2];
    fsync(file);
    /* The recorder has time to learn the name. */
    usleep(100000);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_CLOSE, .fd = file};
    *(unsigned *)(queue + ring.sq_off.tail) = 1;
    if (syscall(SYS_io_uring_enter, handle, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1 ||
        pipe(ends) || ends[0] != file)
        return 1;
    for (int round = 0; round < 20; round++)
        lseek(file, 0, SEEK_SET);
    return 0;
}
