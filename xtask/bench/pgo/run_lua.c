/* Usage: run_lua <SCRIPT.
 * It declares what it needs, so that it can be checked without Lua's sources. */
#include <stdio.h>

struct lua_State;
struct lua_State *luaL_newstate(void);
void luaL_openlibs(struct lua_State *lua);
int luaL_loadstring(struct lua_State *lua, const char *script);
void lua_callk(struct lua_State *lua, int arguments, int results, long context, void *next);

int main(void) {
    struct lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    luaL_loadstring(lua, "assert(load(io.read('a')))()");
    lua_callk(lua, 0, 0, 0, NULL);
    return fflush(stdout);
}
