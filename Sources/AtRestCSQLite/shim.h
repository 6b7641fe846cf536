#include <sqlite3.h>

#if SQLITE_VERSION_NUMBER < 3037000
#error "AtRest needs SQLite 3.37 or later"
#endif

// Swift cannot call a function with a variable number of arguments.
static inline void atrest_sqlite_set_defensive(sqlite3 *connection, int isOn) {
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, isOn, (int *)0);
}

static inline const char *atrest_sqlite_schema_name(sqlite3 *connection, int index) {
#if SQLITE_VERSION_NUMBER >= 3039000
    return sqlite3_db_name(connection, index);
#else
    // An older SQLite cannot list them. These two are the names that it chooses by itself.
    return index == 0 ? "main" : index == 1 ? "vacuum_db" : (const char *)0;
#endif
}
