// A module for redis. Its command "lookup" loses a buffer once in a hundred calls.
#include <stddef.h>

enum { BUFFER_BYTES = 200, CALLS_PER_LOSS = 100 };

static void *(*allocate)(size_t size);
static void (*release)(void *block);
static int (*reply)(void *context, long long number);

static int lookup(void *context) {
    static long long calls;
    void *buffer = allocate(BUFFER_BYTES); // line: leak
    if (++calls % CALLS_PER_LOSS)
        release(buffer);
    return reply(context, calls);
}

// The first word of the context finds redis's functions by name.
int RedisModule_OnLoad(void *context);
int RedisModule_OnLoad(void *context) {
    int (*find)(const char *name, void *function) = *(void **)context;
    void (*name_module)(void *, const char *, int, int);
    int (*add_command)(void *, const char *, void *, const char *, int, int, int);
    find("RedisModule_SetModuleAttribs", &name_module);
    find("RedisModule_CreateCommand", &add_command);
    find("RedisModule_Alloc", &allocate);
    find("RedisModule_Free", &release);
    find("RedisModule_ReplyWithLongLong", &reply);
    name_module(context, "lookups", 1, 1);
    return add_command(context, "lookup", lookup, "", 0, 0, 0);
}
