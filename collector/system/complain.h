// The one line that the library may print. Safe in signal handlers.
#ifndef COLLECTOR_SYSTEM_COMPLAIN_H
#define COLLECTOR_SYSTEM_COMPLAIN_H

#include "collector/system/text.h"

// Notes which file stderr is. If the host later puts another there, nothing is printed.
void complain_start(void);
void complain_stop(void);

// "spantrace: WHAT SUBJECT: ERROR". `subject` may be NULL and `error_number` 0.
void complain(const char *what, const char *subject, int error_number);
// `remedy` may be NULL.
void complain_and_advise(const char *what, const char *subject, int error_number,
                         const char *remedy);
// Adds a colon and the reason.
void text_add_error(struct text *line, int error_number);

#endif
