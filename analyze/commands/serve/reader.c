// Reads the trace once, and makes pictures of it on the way.
#include "analyze/commands/serve/server.h"
#include "analyze/present/output/terminal.h"

#include <signal.h>
#include <unistd.h>

// So many events take a fraction of a second. A trace with several times as many gets an early
// picture.
enum { FIRST_EVENTS = 4000000, LONG_TRACE_EVENTS = 3 * FIRST_EVENTS, PAUSE_S = 1 };

static struct server_state *state;

static void note_progress(uint64_t done, uint64_t total) {
    state->read_events = done;
    state->event_count = total;
}

static bool become_picture(struct picture picture, struct error *error) {
    return report_finish(&picture.server->report, error) && serve_picture(&picture, error);
}

// Returns its pid, or -1.
static pid_t fork_picture(struct server *server, enum outlook outlook) {
    struct picture picture = {server, ++state->begun_pictures, outlook};
    state->is_watched = false;
    relay_settle(server->report.relay);
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    struct analysis *analysis = server->report.input->analysis;
    server->report.spans.is_frozen = true;
    if (outlook == IS_INDEXING) {
        replay_cut_short(analysis->replay);
        server->report.whole->leaks->settings.will_explain = false;
    }
    struct error error;
    if (!become_picture(picture, &error))
        print_to_stderr("spananalyze: %s", error.message);
    _exit(STATUS_DONE);
}

// False if it fails, or if the trace must be opened again.
static bool follow(struct server *server, struct error *error) {
    struct analysis *analysis = server->report.input->analysis;
    state->is_watched = true;
    for (pid_t picture = -1; trace_is_growing(analysis->trace);) {
        if (!replay_advance(analysis->replay, UINT64_MAX, error))
            return false;
        bool is_on_its_way =
            picture > 0 && state->newest_picture < state->begun_pictures && kill(picture, 0) == 0;
        if (state->is_watched && !is_on_its_way)
            picture = fork_picture(server, IS_GROWING);
        sleep(PAUSE_S);
        if (!trace_refresh(analysis->trace) || !replay_take_news(analysis->replay))
            return false;
    }
    return true;
}

void read_and_serve(struct server *server, struct error *error) {
    struct analysis *analysis = server->report.input->analysis;
    state = server->state;
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    if (trace_is_growing(analysis->trace))
        trace_follow(analysis->trace);
    analysis->options.on_progress = note_progress;
    report_begin(&server->report);
    if (analysis->trace->event_count >= LONG_TRACE_EVENTS) {
        if (!replay_advance(analysis->replay, FIRST_EVENTS, error))
            return;
        fork_picture(server, IS_INDEXING);
    }
    if (follow(server, error))
        become_picture((struct picture){server, ++state->begun_pictures, IS_FINAL}, error);
}
