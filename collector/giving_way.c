#include "collector/giving_way.h"

#include "collector/cpu_threads.h"
#include "collector/file/chunk_packer.h"
#include "collector/file/pending_file.h"
#include "collector/file/trace_file.h"
#include "collector/readings/resident.h"
#include "collector/recorder.h"
#include "collector/system/aside.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum {
    // So little is not worth the end of the trace, just when the program runs out of memory.
    KEPT_BYTES = 4 << 20,
    // What an allocator may ask the kernel for, beyond the block.
    ALLOCATOR_SLACK_BYTES = 2 << 20,
};

// Another thread may have stopped the recording since this one's call failed.
static __thread bool has_tried_again;

struct request {
    size_t size_bytes;
    bool is_ours_to_meet;
};

static bool can_map(size_t size_bytes) {
    long pages =
        KERNEL(mmap, NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!kernel_failed(pages))
        KERNEL(munmap, pages, size_bytes);
    return !kernel_failed(pages);
}

static void judge_allocation(void *context) {
    struct request *request = context;
    uint64_t ours = pages_mapped_bytes();
    request->is_ours_to_meet =
        ours > KEPT_BYTES && (request->size_bytes <= ours || can_map(request->size_bytes - ours)) &&
        !can_map(request->size_bytes + ALLOCATOR_SLACK_BYTES);
}

static void judge_locking(void *context) {
    struct process_size size;
    ((struct request *)context)->is_ours_to_meet =
        resident_read(&size) &&
        size.mapped_bytes - pages_mapped_bytes() <= soft_limit(RLIMIT_MEMLOCK);
}

static void stop_and_release(void *unused) {
    (void)unused;
    if (process.recording)
        trace_file_stop(LOSS_GAVE_WAY, 0);
    recorders_retire_all();
}

static bool give_way_if(void (*judge)(void *), size_t size_bytes) {
    struct request request = {size_bytes, !process.recording};
    if (!gate.epoch || has_tried_again || this_thread.in_tracer)
        return false;
    if (!request.is_ours_to_meet)
        run_aside(judge, &request);
    if (!request.is_ours_to_meet && process.recording)
        return false;
    run_aside(stop_and_release, NULL);
    return has_tried_again = true;
}

bool give_way_for(size_t size_bytes) {
    return size_bytes && give_way_if(judge_allocation, size_bytes);
}

bool give_way_for_locking(void) {
    return give_way_if(judge_locking, 0);
}

static void unlock(void *unused) {
    (void)unused;
    KERNEL(munlock, process.own_code.start, process.own_code.size);
    pool_unlock(&aside_stacks, ASIDE_STACK_BYTES);
    cpu_threads_unlock();
    chunk_packer_unlock();
    struct address_range header = pending_file_header_range();
    KERNEL(munlock, header.start, header.size);
}

void leave_out_of_locking(void) {
    pages_stay_unlocked();
    if (!gate.epoch)
        return;
    run_aside(unlock, NULL);
    recorder_unlock_own();
}
