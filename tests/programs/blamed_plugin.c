// Commands for blamed_host.c, and a module for redis.
#include "testing.h"

__attribute__((weak)) void *palloc0(size_t size);
__attribute__((weak)) void *host_new_row(void);

static NOINLINE void hidden_work(void) {
    keep(malloc(4000));
}

void keep_directly(void) {
    hidden_work();
    keep(NULL);
}

void keep_in_context(void) {
    keep(palloc0(5000));
}

void keep_row(void) {
    keep(host_new_row());
}

void misnamed_alloc(void) {
    keep(malloc(4000));
}

static void *(*create_string)(void *context, const char *text, size_t length);
static int (*reply)(void *context, long long number);

static int forget_string(void *context) {
    static const char text[300000];
    keep(create_string(NULL, text, sizeof text));
    return reply(context, 1);
}

// The first word of the context finds redis's functions by name.
int RedisModule_OnLoad(void *context) {
    int (*find)(const char *name, void *function) = *(void **)context;
    void (*name_module)(void *, const char *, int, int);
    int (*add_command)(void *, const char *, void *, const char *, int, int, int);
    find("RedisModule_SetModuleAttribs", &name_module);
    find("RedisModule_CreateCommand", &add_command);
    find("RedisModule_CreateString", &create_string);
    find("RedisModule_ReplyWithLongLong", &reply);
    name_module(context, "forgetful", 1, 1);
    return add_command(context, "forget", forget_string, "", 0, 0, 0);
}
