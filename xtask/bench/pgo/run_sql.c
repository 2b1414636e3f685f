/* Usage: run_sql <SCRIPT. Runs the script on a database in memory, and prints a checksum of its
 * rows. A value of a column that is called "run" is a further script, as a program would make one.
 * This file declares what it needs, so that it can be checked without SQLite's sources. */
#include <stdio.h>
#include <string.h>

struct sqlite3;
int sqlite3_open(const char *path, struct sqlite3 **database);
int sqlite3_exec(struct sqlite3 *database, const char *script,
                 int (*each_row)(void *, int, char **, char **), void *context, char **error);
const char *sqlite3_errmsg(struct sqlite3 *database);

static unsigned long checksum;

static int take_row(void *database, int count, char **values, char **names) {
    if (strcmp(names[0], "run") == 0)
        return sqlite3_exec(database, values[0], take_row, database, NULL);
    for (int i = 0; i < count; i++)
        for (const char *at = values[i]; at && *at; at++)
            checksum = checksum * 31 + *at;
    return 0;
}

int main(void) {
    static char script[1 << 16];
    struct sqlite3 *database = NULL;
    if (fread(script, 1, sizeof script - 1, stdin) && sqlite3_open(":memory:", &database) == 0 &&
        sqlite3_exec(database, script, take_row, database, NULL) == 0)
        return printf("%lu\n", checksum) < 0;
    fprintf(stderr, "%s\n", sqlite3_errmsg(database));
    return 1;
}
