// A toy page server, marked with spans. It caches pages, and it has one bug to find: a request for
// a missing page loses its error message.
//
//     cc -O2 -g -Ipreload examples/server.c -o server
#include <spantrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REQUESTS = 20000, USERS = 200, ROWS = 12, LINE_BYTES = 64 };

struct request {
    char *path;
    long user;
};

static char *cached_pages[USERS];
static size_t bytes_sent;

static void *allocate(size_t size) {
    void *block = calloc(1, size);
    if (!block)
        abort();
    return block;
}

static struct request *parse(const char *line) {
    SPANTRACE_SCOPE("parse");
    struct request *request = allocate(sizeof *request);
    const char *path = strchr(line, ' ') + 1;
    request->path = strndup(path, strcspn(path, " "));
    request->user = strtol(path + strlen("/users/"), NULL, 10);
    return request;
}

static void query(long user, char *rows[ROWS]) {
    SPANTRACE_SCOPE("query");
    for (int i = 0; i < ROWS; i++) {
        rows[i] = allocate(LINE_BYTES);
        snprintf(rows[i], LINE_BYTES, "<li>order %d of user %ld</li>\n", i, user);
    }
    spantrace_count("rows", ROWS);
}

static char *render(long user) {
    SPANTRACE_SCOPE("render");
    char *rows[ROWS];
    query(user, rows);
    char *page = allocate(ROWS * LINE_BYTES), *end = page;
    for (int i = 0; i < ROWS; i++) {
        end = stpcpy(end, rows[i]);
        free(rows[i]);
    }
    return page;
}

static char *describe_error(const struct request *request) {
    SPANTRACE_SCOPE("not found");
    char *message = allocate(256);
    snprintf(message, 256, "no page at %s\n", request->path);
    return message;
}

static void serve(const char *line) {
    SPANTRACE_SCOPE("request");
    struct request *request = parse(line);
    spantrace_label(request->path);
    if (request->user >= USERS) {
        bytes_sent += strlen(describe_error(request)); // NOLINT(clang-analyzer-unix.Malloc)
    } else {
        if (cached_pages[request->user])
            spantrace_count("cache hits", 1);
        else
            cached_pages[request->user] = render(request->user);
        bytes_sent += strlen(cached_pages[request->user]);
    }
    free(request->path);
    free(request);
}

int main(void) {
    for (int i = 0; i < REQUESTS; i++) {
        char line[LINE_BYTES];
        snprintf(line, sizeof line, "GET /users/%d HTTP/1.1", i * 7919 % (USERS + 10));
        serve(line);
    }
    spantrace_mark("shutdown");
    for (int user = 0; user < USERS; user++)
        free(cached_pages[user]);
    printf("served %d requests, %zu bytes\n", REQUESTS, bytes_sent);
    return 0;
}
