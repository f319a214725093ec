// A FILE that compresses what is written to it into another, as gzip.
#ifndef ANALYZE_COMMANDS_EXPORT_GZIP_STREAM_H
#define ANALYZE_COMMANDS_EXPORT_GZIP_STREAM_H

#include <stdio.h>

// fclose of the result ends the gzip data and leaves `out` open. Write errors stay in `out`.
FILE *gzip_stream_open(FILE *out);

#endif
