// Of 4 blocks, those of 1 and 1,000 bytes are allocated while collection is on.
#include <ittnotify.h>
#include <stdlib.h>

int main(void) {
    __itt_domain *domain = __itt_domain_create("test");
    __itt_string_handle *name = __itt_string_handle_create("work");
    __itt_task_begin(domain, __itt_null, __itt_null, name);
    free(malloc(1));
    __itt_pause();
    free(malloc(10));
    __itt_pause(); // pauses do not nest
    free(malloc(100));
    __itt_resume();
    free(malloc(1000));
    __itt_task_end(domain);
    __itt_marker_ex(domain, NULL, 0, __itt_null, __itt_string_handle_create("done"),
                    __itt_scope_global);
    return 0;
}
