// Counts the bytes of a command's output, so that one far larger than its input can be pointed out.
#ifndef ANALYZE_PRESENT_OUTPUT_OUTPUT_SIZE_H
#define ANALYZE_PRESENT_OUTPUT_OUTPUT_SIZE_H

#include <stdint.h>
#include <stdio.h>

// A stream that writes to the descriptor, and closes it. It has no fileno.
FILE *open_counted_stream(int descriptor);
// What all such streams have flushed.
uint64_t counted_output_bytes(void);

#endif
