// The recorder's files, inside a host that owns every descriptor: it may close ours, put its own
// file in their place from any thread, or need every number that its limit allows.
// Makes system calls; takes no lock. descriptor_numbers.h is the host's side of this.
#ifndef COLLECTOR_SYSTEM_DESCRIPTOR_H
#define COLLECTOR_SYSTEM_DESCRIPTOR_H

#include "collector/system/kernel.h"

struct file_identity {
    uint64_t device;
    uint64_t inode; // 0 when there is no file
};

struct file_identity file_identity_of(int fd);
// 0 if `fd` is that file, or an error.
long file_check(struct file_identity file, int fd, struct stat *status);

// A descriptor that the host cannot replace until descriptor_done.
struct descriptor_use {
    int fd; // or an error, and then nothing needs to be done
    bool closes;
};

// Opens without following a final link or waiting for a FIFO; a new file is its owner's alone.
struct descriptor_use descriptor_open(const char *path, int flags);
// The same, but follows links.
struct descriptor_use descriptor_open_at(int directory, const char *path, int flags);
// For a descriptor that has just come from another call.
struct descriptor_use descriptor_take(long fd);
void descriptor_done(struct descriptor_use use);
// Reads the start of a small file, and ends it with a NUL. False if there was nothing to read.
bool read_small_file(const char *path, char *text, size_t capacity);

// A file that is used again and again. It stays open, out of the host's way, unless descriptors are
// scarce: then each use opens it.
struct descriptor {
    _Atomic int fd; // 0 while it is not open
    struct file_identity file;
    const char *path; // NULL if it cannot be opened again
    int flags;
    _Atomic uint32_t ignored_closes; // since its last use
};

// `use` stays valid. Returns 0 or an error.
long descriptor_keep(struct descriptor *descriptor, struct descriptor_use use, const char *path,
                     int flags);
// One without a path may be used without `status`, if the caller checks that it is still the file.
struct descriptor_use descriptor_use(struct descriptor *descriptor, struct stat *status);
// The same file with other flags.
struct descriptor_use descriptor_open_again(const struct descriptor *descriptor, int flags);
void descriptor_close(struct descriptor *descriptor);

// From now on ours stay open, whatever the host's limit: they cannot be opened again by path.
void descriptors_distrust_paths(void);
// The host is about to change its user or its view of files, so the path may stop working.
void descriptor_hold_open(struct descriptor *descriptor);
// Whether the next program gets it. False if it is not open.
bool descriptor_lend(struct descriptor *descriptor, bool lent);
// The first descriptor that the last program has lent to this one, and for which `is_it` holds.
struct descriptor_use descriptor_find_lent(bool (*is_it)(int fd, uint64_t clue), uint64_t clue);

// With one thread the limit on descriptors can be raised for a moment, to keep ours above it.
void descriptors_note_threads(bool has_threads);

// For when the host has used up its descriptors: runs `work` in a short-lived child that shares our
// memory, and has a free descriptor. Call it aside. Does nothing if there can be no child.
void run_with_spare_descriptor(void (*work)(void *context), void *context);

#endif
