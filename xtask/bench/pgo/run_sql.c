/* Usage: run_sql <SCRIPT. Runs the script on a database in memory, and prints its rows.
 * It declares what it needs, so that it can be checked without SQLite's sources. */
#include <stdio.h>

struct sqlite3;
int sqlite3_open(const char *path, struct sqlite3 **database);
int sqlite3_exec(struct sqlite3 *database, const char *script,
                 int (*each_row)(void *, int, char **, char **), void *context, char **error);

static int print_row(void *output, int count, char **values, char **names) {
    for (int i = 0; i < count; i++)
        fprintf(output, "%s=%s\n", names[i], values[i] ? values[i] : "NULL");
    return 0;
}

int main(void) {
    static char script[1 << 16];
    struct sqlite3 *database;
    char *error = "cannot start";
    if (fread(script, 1, sizeof script - 1, stdin) && sqlite3_open(":memory:", &database) == 0 &&
        sqlite3_exec(database, script, print_row, stdout, &error) == 0)
        return 0;
    fprintf(stderr, "%s\n", error);
    return 1;
}
