// Uses all of spantrace.h, in what C99 and C++ have in common.
#include <spantrace.h>

static int early_return(void) {
    SPANTRACE_SCOPE("inner");
    SPANTRACE_SCOPE("innermost");
    return 0;
}

int main(void) {
    static char arena[64];
    int evaluated = 0;
    spantrace_begin("outer");
    spantrace_label("detail");
    spantrace_count("items", evaluated += 5);
    spantrace_mark("moment");
    spantrace_handle outer = spantrace_current();
    spantrace_pool_alloc("arena", arena, sizeof arena);
    spantrace_pool_free("arena", arena);
    spantrace_pause();
    spantrace_resume();
    spantrace_pause_thread();
    spantrace_resume_thread();
    spantrace_scan();
    spantrace_task task = spantrace_task_open("task", SPANTRACE_HERE);
    spantrace_task_label(task, "more");
    spantrace_task_enter(task);
    spantrace_task_leave(task);
    spantrace_task_close(task);
    spantrace_end();
    spantrace_enter(outer);
    int status = early_return();
    spantrace_exit();
    return status + (evaluated != 5);
}
