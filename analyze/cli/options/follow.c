#include "analyze/cli/options/follow.h"

#include "analyze/present/output/progress.h"
#include "analyze/present/output/screen.h"
#include "analyze/present/output/terminal.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_S = 1 };

const struct option_spec follow_options[] = {
    {"follow", 0, OPTION_FLAG, NULL, "draw it again every second, until the recording ends"},
    {0},
};

bool prepare_to_follow(const struct arguments *arguments, struct trace *trace,
                       struct error *error) {
    if (!option_given(arguments, "follow"))
        return true;
    if (option_given(arguments, "to"))
        return FAIL(error, "--follow goes on to the trace's end; leave out --to");
    if (option_given(arguments, "thread"))
        return FAIL(error, "--follow cannot take --thread, since a thread may be named later");
    if (trace_is_growing(trace))
        trace_follow(trace);
    return true;
}

static int draw(struct analysis *analysis, const struct view *view, bool is_text) {
    struct error error;
    if (!analysis_finish(analysis, view->models, view->model_count, &error)) {
        print_to_stderr("spananalyze: %s", error.message);
        return STATUS_FAILED;
    }
    progress_end();
    if (is_text)
        screen_draw(view->show, view->context);
    else
        view->show(view->context);
    if (fflush(stdout) == 0)
        return STATUS_DONE;
    print_to_stderr("spananalyze: cannot write the output: %s", strerror(errno));
    return STATUS_FAILED;
}

static bool draw_in_copy(struct analysis *analysis, const struct view *view, bool is_text,
                         struct error *error) {
    progress_end();
    signal(SIGCHLD, SIG_DFL); // or its status would be lost
    pid_t copy = fork();
    if (copy == 0)
        _exit(draw(analysis, view, is_text));
    int status = 0;
    if (copy < 0 || waitpid(copy, &status, 0) < 0)
        return FAIL(error, "cannot start a process to draw: %s", strerror(errno));
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status) == STATUS_DONE;
    if (WTERMSIG(status) == SIGPIPE)
        raise(SIGPIPE);
    return FAIL(error, "the process that draws was killed by signal %d", WTERMSIG(status));
}

// Half a replay cannot be taken back, or released, so the program starts anew.
static bool start_over(const struct arguments *arguments, struct error *error) {
    ARRAY(char *) words = {0};
    ARRAY_PUSH(&words, program_invocation_name);
    for (char **word = arguments->words; *word; word++)
        ARRAY_PUSH(&words, *word);
    ARRAY_PUSH(&words, NULL);
    execv("/proc/self/exe", words.items);
    free(words.items);
    return FAIL(error, "cannot start again to read the trace anew: %s", strerror(errno));
}

bool build_and_show(const struct arguments *arguments, struct analysis *analysis,
                    const struct view *view, struct error *error) {
    bool is_followed = analysis->trace->process_room, is_text = !option_given(arguments, "json");
    if (is_followed)
        analysis_begin(analysis, view->models, view->model_count);
    while (is_followed && trace_is_growing(analysis->trace)) {
        if (!replay_advance(analysis->replay, UINT64_MAX, error) ||
            !draw_in_copy(analysis, view, is_text, error))
            return false;
        sleep(PAUSE_S);
        if (!trace_refresh(analysis->trace) || !replay_take_news(analysis->replay))
            return start_over(arguments, error);
    }
    if (!(is_followed ? analysis_finish : analysis_replay)(analysis, view->models,
                                                           view->model_count, error))
        return false;
    if (option_given(arguments, "follow") && is_text)
        screen_clear();
    view->show(view->context);
    return true;
}
