// Appending to the trace, which every process of the tree shares. A failure stops the recording and
// is noted in the file. Makes system calls; takes no lock and does not allocate. Call it aside,
// except for trace_file_stop.
#ifndef COLLECTOR_FILE_TRACE_FILE_H
#define COLLECTOR_FILE_TRACE_FILE_H

#include "collector/format/container.h"
#include "collector/system/descriptor.h"

#include <sys/uio.h>

// These keep `path` and set the process's clock. They return 0 or a negative error number.
long trace_file_create(const char *path, const char *pending_path);
long trace_file_join(const char *path, uint64_t trace_id);
// Through the descriptor that the program before the exec has lent.
long trace_file_join_lent(const char *path, uint64_t trace_id);
// Through a descriptor that `attach` has passed: begins the trace if it is empty, or else joins it.
long trace_file_adopt(const char *path, const char *pending_path, struct descriptor_use use);
// The three steps from one attachment to the next. No thread may be appending at the second.
void trace_file_refuse_entries(void);
void trace_file_close(void);
void trace_file_forget(void);
// In a forked child, which may be in another time namespace.
void trace_file_notice_time_namespace(void);

struct descriptor *trace_file_descriptor(void);
const char *trace_file_path(void);
uint64_t trace_file_id(void);
uint32_t trace_file_first_pid(void);
uint32_t trace_file_owner(void);
uint64_t trace_file_size_bytes(void);
bool trace_file_reached_size_limit(void);
// NULL unless the trace is a ring. Nothing can be appended to one without process.ring_position.
const struct ring_layout *trace_file_ring(void);
// Whether that limit leaves room for this much, and for what other processes have yet to write.
bool trace_file_has_room(size_t size_bytes);
// A loss that could not be written into the trace goes here instead.
void trace_file_set_spare_loss_mark(struct loss_mark *mark);

enum { MAX_ENTRY_TEXTS = 3, MAX_ENTRY_NUMBERS = 7, MAX_LATER_NUMBERS = 3 };

struct entry {
    enum entry_kind kind;
    uint64_t process;          // 0 for this one
    struct clock_pair written; // zero for now
    uint64_t numbers[MAX_ENTRY_NUMBERS];
    size_t number_count;
    struct iovec texts[MAX_ENTRY_TEXTS];
    size_t text_count;
    uint64_t later_numbers[MAX_LATER_NUMBERS]; // after the texts
    size_t later_count;
    struct iovec packed;
};

// In an initializer of a struct entry.
#define ENTRY_NUMBERS(...)                                                                         \
    .numbers = {__VA_ARGS__}, .number_count = sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

bool trace_file_append(const struct entry *entry);
void trace_file_notice(enum process_notice notice, uint64_t count);

// Writes the present size into the header, so that a reader can tell if the file was cut.
void trace_file_seal(void);

// Ends the recording of this process, and says why in the trace and on stderr.
void trace_file_stop(enum loss_cause cause, int error_number);

#endif
