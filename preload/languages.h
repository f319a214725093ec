// Looks for Python and V8 among the modules that the program starts with, and watches V8 write
// its perf map.
#ifndef PRELOAD_LANGUAGES_H
#define PRELOAD_LANGUAGES_H

// Before the recorder starts.
void languages_start(void);

#endif
