#include "collector/system/descriptor_numbers.h"

enum {
    WAIT_US = 50,
    // A host's close may linger, or be cancelled and never end, so we soon go on without it.
    HOST_CALL_WAIT_ROUNDS = 200,
    PIN_WAIT_ROUNDS = 50000,
    // Some programs close what they find in /proc/self/fd until nothing is left.
    MAX_IGNORED_CLOSES = 16,
};

static struct {
    _Atomic(struct descriptor *) owner; // it has the number only while its `fd` says so
    _Atomic uint32_t pins;
} numbers[TRACKED_NUMBERS] LARGE;

static _Atomic int highest_number;
static long own_pid;
// Each side raises its count and then looks at the other's, so at least one of them waits.
static _Atomic uint32_t openings;
static _Atomic uint32_t host_calls;

static bool is_tracked(int fd) {
    return fd >= 0 && fd < TRACKED_NUMBERS;
}

static bool wait_for_zero(const _Atomic uint32_t *count, int rounds) {
    for (int i = 0; i < rounds; i++) {
        if (!*count)
            return true;
        sleep_us(WAIT_US);
    }
    return false;
}

void numbers_start(long pid) {
    own_pid = pid;
    openings = host_calls = 0;
    for (int fd = 0; fd <= highest_number; fd++) {
        if (numbers[fd].pins)
            numbers[fd].pins = 0;
        if (numbers[fd].owner)
            numbers[fd].owner->ignored_closes = 0;
    }
}

bool numbers_are_this_process(void) {
    return kernel_pid() == own_pid;
}

void numbers_begin_opening(void) {
    openings++;
    if (!wait_for_zero(&host_calls, HOST_CALL_WAIT_ROUNDS))
        host_calls = 0;
}

void numbers_end_opening(void) {
    openings--;
}

static void note_number(int fd) {
    int highest = highest_number;
    while (highest < fd && !atomic_compare_exchange_weak(&highest_number, &highest, fd)) {
    }
}

void number_pin(int fd) {
    if (!is_tracked(fd))
        return;
    note_number(fd);
    numbers[fd].pins++;
}

// The count may have been zeroed meanwhile: by a fork from a signal handler, or after a long wait.
static void count_down(_Atomic uint32_t *count) {
    uint32_t seen = *count;
    while (seen && !atomic_compare_exchange_weak(count, &seen, seen - 1)) {
    }
}

void number_unpin(int fd) {
    if (is_tracked(fd))
        count_down(&numbers[fd].pins);
}

void number_set_owner(int fd, struct descriptor *owner) {
    if (!is_tracked(fd))
        return;
    note_number(fd);
    numbers[fd].owner = owner;
}

void numbers_begin_host_call(void) {
    host_calls++;
    for (int i = 0; i < HOST_CALL_WAIT_ROUNDS && openings; i++) {
        count_down(&host_calls);
        sleep_us(WAIT_US);
        host_calls++;
    }
}

void numbers_end_host_call(void) {
    count_down(&host_calls);
}

// A bare system call may have closed it, and the number may be the host's by now.
static struct descriptor *owner_of(int fd) {
    struct descriptor *owner = is_tracked(fd) ? numbers[fd].owner : NULL;
    struct stat status;
    return owner && owner->fd == fd && file_check(owner->file, fd, &status) != -ESTALE ? owner
                                                                                       : NULL;
}

static void wait_for_pins(int fd) {
    if (is_tracked(fd) && numbers[fd].pins && numbers_are_this_process())
        wait_for_zero(&numbers[fd].pins, PIN_WAIT_ROUNDS);
}

bool number_survives_close(int fd) {
    struct descriptor *owner = owner_of(fd);
    if (owner && (!numbers_are_this_process() || ++owner->ignored_closes <= MAX_IGNORED_CLOSES))
        return true;
    if (owner)
        owner->fd = 0;
    wait_for_pins(fd);
    return false;
}

int numbers_first_survivor(unsigned first, unsigned last) {
    for (unsigned fd = first; fd <= last && fd <= (unsigned)highest_number; fd++) {
        if (owner_of((int)fd))
            return (int)fd;
        wait_for_pins((int)fd);
    }
    return -1;
}

void number_vacate(int fd) {
    bool was_ours = false;
    for (struct descriptor *owner; (owner = owner_of(fd)) && numbers_are_this_process();) {
        // For this moment the thread is on the recorder's side.
        number_pin(fd);
        numbers_end_host_call();
        int expected = fd;
        if (descriptor_keep_copy(owner, fd, fd) < 0)
            atomic_compare_exchange_strong(&owner->fd, &expected, 0);
        number_unpin(fd);
        numbers_begin_host_call();
        was_ours = true;
    }
    wait_for_pins(fd);
    if (was_ours)
        kernel_close(fd); // in case the host's call fails
}
