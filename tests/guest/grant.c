/* Does what `setcap cap_perfmon=ep` does, or before Linux 5.8
 * `setcap cap_sys_admin,cap_sys_ptrace=ep`.
 *
 * Usage: grant FILE... */
#include <endian.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/xattr.h>

int main(int argc, char **argv) {
    struct vfs_cap_data granted = {
        .magic_etc = htole32(VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE),
    };
    if (prctl(PR_CAPBSET_READ, CAP_PERFMON) >= 0)
        granted.data[1].permitted = htole32(CAP_TO_MASK(CAP_PERFMON));
    else
        granted.data[0].permitted =
            htole32(CAP_TO_MASK(CAP_SYS_ADMIN) | CAP_TO_MASK(CAP_SYS_PTRACE));
    for (int i = 1; i < argc; i++) {
        if (setxattr(argv[i], "security.capability", &granted, sizeof granted, 0) != 0) {
            perror(argv[i]);
            return 1;
        }
    }
    return 0;
}
