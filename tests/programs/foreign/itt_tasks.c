// Three "outer" tasks, each with two "inner" tasks that allocate 100 bytes.
#include <ittnotify.h>
#include <stdlib.h>

int main(void) {
    __itt_domain *domain = __itt_domain_create("test");
    __itt_string_handle *outer = __itt_string_handle_create("outer");
    __itt_marker(domain, __itt_null, __itt_string_handle_create("ready"), __itt_scope_global);
    // After the first call that loads the collector, it is the collector that makes handles.
    __itt_string_handle *inner = __itt_string_handle_create("inner");
    for (int i = 0; i < 3; i++) {
        __itt_task_begin(domain, __itt_null, __itt_null, outer);
        __itt_task_begin(domain, __itt_null, __itt_null, inner);
        free(malloc(100));
        __itt_task_end(domain);
        __itt_task_begin_ex(domain, NULL, 0, __itt_null, __itt_null, inner);
        free(malloc(100));
        __itt_task_end_ex(domain, NULL, 0);
        __itt_task_end(domain);
    }
    return 0;
}
