#include "collector/system/complain.h"

#include "collector/system/descriptor.h"
#include "collector/system/text.h"

#include <string.h>
#include <unistd.h>

enum { SHOWN_SUBJECT_BYTES = 256 };

static struct file_identity original_stderr;

void complain_start(void) {
    original_stderr = file_identity_of(STDERR_FILENO);
}

void complain_stop(void) {
    original_stderr = (struct file_identity){0};
}

// strerror follows the locale, for which it allocates and locks.
void text_add_error(struct text *line, int error_number) {
    static const char *const reasons[] = {
        [EPERM] = "Operation not permitted", [ENOENT] = "No such file or directory",
        [EIO] = "Input/output error",        [ENOMEM] = "Cannot allocate memory",
        [EACCES] = "Permission denied",      [EEXIST] = "File exists",
        [ENOTDIR] = "Not a directory",       [EMFILE] = "Too many open files",
        [EFBIG] = "File too large",          [ENOSPC] = "No space left on device",
        [EROFS] = "Read-only file system",   [ENAMETOOLONG] = "File name too long",
        [ELOOP] = "It is a symbolic link",   [ESTALE] = "It is another file now",
        [EDQUOT] = "Disk quota exceeded",    [ENOSYS] = "Function not implemented",
    };
    bool is_named =
        (size_t)error_number < sizeof reasons / sizeof *reasons && reasons[error_number];
    text_add(line, ": ");
    text_add(line, is_named ? reasons[error_number] : "error number ");
    if (!is_named)
        text_add_number(line, (uint64_t)error_number, 10);
}

void complain(const char *what, const char *subject, int error_number) {
    complain_and_advise(what, subject, error_number, NULL);
}

void complain_and_advise(const char *what, const char *subject, int error_number,
                         const char *remedy) {
    char bytes[2 * SHOWN_SUBJECT_BYTES];
    struct text line = text_in(bytes, sizeof bytes);
    text_add(&line, "spantrace: ");
    text_add(&line, what);
    if (subject) {
        text_add(&line, " ");
        for (size_t i = 0; subject[i] && i < SHOWN_SUBJECT_BYTES; i++)
            text_add_bytes(&line, (unsigned char)subject[i] < ' ' ? "?" : &subject[i], 1);
    }
    if (error_number)
        text_add_error(&line, error_number);
    if (remedy) {
        text_add(&line, "; ");
        text_add(&line, remedy);
    }
    bytes[line.length++] = '\n';

    struct stat status;
    uint64_t mask = signals_block();
    if (file_check(original_stderr, STDERR_FILENO, &status) == 0)
        signals_discard_for(KERNEL(write, STDERR_FILENO, bytes, line.length));
    signals_restore(mask);
}
