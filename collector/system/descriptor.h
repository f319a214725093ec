// Files that the recorder keeps open inside a host that owns every descriptor, and may close ours
// or put its own file in their place. Makes system calls; takes no lock.
#ifndef COLLECTOR_SYSTEM_DESCRIPTOR_H
#define COLLECTOR_SYSTEM_DESCRIPTOR_H

#include "collector/system/kernel.h"

struct descriptor {
    _Atomic int fd;
    uint64_t device;
    uint64_t inode; // 0 when there is no file
};

// Opens without following a final link or waiting for a FIFO; a new file is its owner's alone.
int open_carefully(const char *path, int flags);

// Takes `fd` over and moves it out of the host's way. On failure it is closed.
long descriptor_adopt(struct descriptor *descriptor, int fd);
// Notes which file `fd` is, and leaves it where it is.
long descriptor_remember(struct descriptor *descriptor, int fd);

// The descriptor's number if it is still our file, or an error.
int descriptor_check(const struct descriptor *descriptor, struct stat *status);
// A new descriptor for the same file by its path, which the caller closes, or an error.
int descriptor_open_again(const struct descriptor *descriptor, const char *path, int flags);
// As descriptor_check, but replaces a descriptor that the host took.
int descriptor_get(struct descriptor *descriptor, const char *path, int flags, struct stat *status);
void descriptor_close(struct descriptor *descriptor);

#endif
