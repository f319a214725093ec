// A file on disk for more data than memory should hold. It has no name, so it goes when it is
// closed.
#ifndef ANALYZE_SUPPORT_SCRATCH_FILE_H
#define ANALYZE_SUPPORT_SCRATCH_FILE_H

// $TMPDIR, or else /var/tmp: /tmp is often in memory.
const char *scratch_folder(void);
// A descriptor, or -1 and errno.
int open_scratch_file(void);

#endif
