#include "preload/attaching/control_page.h"

#include "collector/state/process_state.h"
#include "collector/system/descriptor.h"
#include "collector/system/pages.h"

#include <sys/mman.h>

static struct descriptor file;

long control_page_share(enum hook_mode mode) {
    descriptor_close(&file);
    struct control_page page = {mode, ATTACH_VERSION, {0}};
    struct descriptor_use use =
        descriptor_take(KERNEL(memfd_create, CONTROL_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    long result = use.fd < 0 ? use.fd : KERNEL(pwrite64, use.fd, &page, sizeof page, 0);
    signals_discard_for(result);
    // Every hook reads the page, and would fault if the file were cut.
    if (result > 0 && (result = KERNEL(fcntl, use.fd, F_ADD_SEALS,
                                       F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)) == 0)
        result = KERNEL(mmap, &control, sizeof page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                        use.fd);
    if (kernel_failed(result)) {
        pages_replace(&control, sizeof page);
        control.page = page;
    } else {
        result = descriptor_keep(&file, use, NULL, O_RDWR);
    }
    descriptor_done(use);
    return result;
}
