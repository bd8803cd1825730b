/* The ./app of the docs: it has the functions that their examples name. */
#include <unistd.h>

int sqlite3_open(const char *path, void **database);
int sqlite3_prepare_v2(void *database, const char *sql, int size, void **statement,
                       const char **rest);

__attribute__((noinline)) static int parse_query(void *database, const char *sql)
{
    void *statement;
    return sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
}

__attribute__((noinline)) static int processCommand(const char *sql)
{
    void *database;
    return sqlite3_open(":memory:", &database) || parse_query(database, sql);
}

int main(int argc, char **argv)
{
    static const char greeting[] = "hello\n";
    return processCommand(argc > 1 ? argv[1] : "select 1") ||
           write(STDOUT_FILENO, greeting, sizeof greeting - 1) < 0;
}
