// Errors travel up as values. A function that can fail returns false or NULL and fills in the
// caller's `struct error`; only main prints it.
#ifndef ANALYZE_SUPPORT_ERROR_H
#define ANALYZE_SUPPORT_ERROR_H

#include <stdbool.h>

struct error {
    char message[1024]; // one line that names the cause, without a final full stop
};

__attribute__((format(printf, 2, 3))) void error_set(struct error *error, const char *format, ...);

// Sets the message and is false, for `return FAIL(error, ...)`.
#define FAIL(...) (error_set(__VA_ARGS__), false)

#endif
