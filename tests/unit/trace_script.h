// Writes traces from a short script, without the recorder. Statements end with ';'. Numbers are
// decimal or 0x hex, and times are nanoseconds.
//
//   @T                     the time from here on; it can lead any statement
//   process PID PARENT [INTERVAL]   a new image, whose key is the next number from 1
//   fork PID START         a copy of the current image and thread, whose entry is written at START
//   in KEY THREAD          whose statements follow; thread 1 is the main one, each has a stream
//   exit STATUS            writes the image's chunks, then its exit
//   exec PID PATH          entry KIND NUMBER...
//   flush                  lose: the chunk is not written          copy: it is, but goes on
//
//   alloc ADDRESS SIZE [STACK]      free ADDRESS [FRAME]      realloc OLD NEW SIZE
//   hidden ADDRESS                  pool NAME ADDRESS SIZE    unpool NAME ADDRESS
//   begin NAME                      call FRAME                end          count NAME DELTA
//   open TASK NAME PARENT           enter TASK                leave TASK   close TASK
//   record KIND FIELD...            a field is a number, or a word that becomes a text
#ifndef TESTS_UNIT_TRACE_SCRIPT_H
#define TESTS_UNIT_TRACE_SCRIPT_H

#include "analyze/read/trace.h"

struct script_bytes {
    uint8_t *items;
    size_t count;
    size_t capacity;
};

// The caller frees `items`. Without `compresses`, the frames hold their bytes as they are and have
// no checksum, which lets a fuzzer change them.
struct script_bytes script_compile(const char *script, bool compresses);

// trace_open, on bytes in memory.
struct trace *open_trace_bytes(const void *bytes, size_t size, struct error *error);

// A little of everything, for tests that damage a trace.
extern const char sample_script[];

#endif
