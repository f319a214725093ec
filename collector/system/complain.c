#include "collector/system/complain.h"

#include "collector/system/descriptor.h"
#include "collector/system/text.h"

#include <string.h>
#include <unistd.h>

enum { SHOWN_SUBJECT_BYTES = 256 };

static struct descriptor original_stderr;

void complain_start(void) {
    descriptor_remember(&original_stderr, STDERR_FILENO);
}

void complain(const char *what, const char *subject, int error_number) {
    char bytes[2 * SHOWN_SUBJECT_BYTES];
    struct text line = text_in(bytes, sizeof bytes);
    text_add(&line, "spantrace: ");
    text_add(&line, what);
    if (subject) {
        text_add(&line, " ");
        for (size_t i = 0; subject[i] && i < SHOWN_SUBJECT_BYTES; i++)
            text_add_bytes(&line, (unsigned char)subject[i] < ' ' ? "?" : &subject[i], 1);
    }
    const char *reason = error_number ? strerrordesc_np(error_number) : NULL;
    if (reason) {
        text_add(&line, ": ");
        text_add(&line, reason);
    }
    bytes[line.length++] = '\n';

    struct stat status;
    uint64_t mask = signals_block();
    if (descriptor_check(&original_stderr, &status) >= 0)
        signals_discard_for(KERNEL(write, STDERR_FILENO, bytes, line.length));
    signals_restore(mask);
}
