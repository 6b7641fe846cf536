// Gives every connection the defaults of Apple's SQLite, as far as they can be set from outside. It is not Apple's SQLite.
#include <sqlite3.h>
#include <stddef.h>

static int configure(sqlite3 *connection, char **message, const void *routines) {
    int on = 1;
    sqlite3_db_config(connection, SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, 1, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_PERSIST_WAL, &on);
    // None of these reads the database.
    return sqlite3_exec(
        connection, "PRAGMA journal_size_limit = 32768; PRAGMA checkpoint_fullfsync = ON; PRAGMA secure_delete = FAST",
        NULL, NULL, message);
}

__attribute__((constructor)) static void install(void) { sqlite3_auto_extension((void (*)(void))configure); }
