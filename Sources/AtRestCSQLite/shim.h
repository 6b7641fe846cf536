#include <sqlite3.h>

#if SQLITE_VERSION_NUMBER < 3037000
#error "AtRest needs SQLite 3.37 or later"
#endif

// Swift cannot call a function with a variable number of arguments.
static inline void atrest_sqlite_set_defensive(sqlite3 *connection, int isOn) {
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, isOn, (int *)0);
}
