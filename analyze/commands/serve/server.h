// `serve` is several processes, since a replay's models can be finished only once:
//
//   the first:  opens the socket and the trace, and starts a reader again if it gives up.
//
//   the reader: replays the trace. Now and then it forks a picture, and at the end it becomes one.
//
//   a picture:  finishes the models, and answers requests until there is a newer picture.
//
//   a job:      is forked by a picture, for a question that takes another replay.
#ifndef ANALYZE_COMMANDS_SERVE_SERVER_H
#define ANALYZE_COMMANDS_SERVE_SERVER_H

#include "analyze/cli/options/page.h"

enum { TOKEN_DIGITS = 32 };

// In memory that all of them share.
struct server_state {
    _Atomic uint64_t begun_pictures;
    _Atomic uint64_t newest_picture; // that is ready, counted from 1
    _Atomic bool is_watched;         // a page has asked since that one was begun
    _Atomic uint64_t read_events, event_count;
};

struct server {
    const struct arguments *arguments;
    int socket;   // listening
    int lifeline; // a pipe that ends with the first process
    char token[TOKEN_DIGITS + 1];
    struct server_state *state;
    struct report report;
};

// What follows a picture.
enum outlook { IS_FINAL, IS_INDEXING, IS_GROWING };

struct picture {
    struct server *server;
    uint64_t number;
    enum outlook outlook;
};

// reader.c. It returns only if it fails, or with no error if the trace must be opened again.
void read_and_serve(struct server *server, struct error *error);

// picture.c: returns when the picture is no longer needed. The report must be finished.
bool serve_picture(struct picture *picture, struct error *error);

#endif
