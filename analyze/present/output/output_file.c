#include "analyze/present/output/output_file.h"

#include "analyze/present/output/output_size.h"
#include "analyze/support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Temporary files for a signal to remove. No command writes more at once.
static char *volatile unfinished[4];

static void remove_unfinished(int signal_number) {
    for (size_t i = 0; i < COUNT_OF(unfinished); i++)
        if (unfinished[i])
            unlink(unfinished[i]);
    raise(signal_number);
}

static void replace_unfinished(const char *old_path, char *new_path) {
    for (size_t i = 0; i < COUNT_OF(unfinished); i++)
        if (unfinished[i] == old_path) {
            unfinished[i] = new_path;
            return;
        }
}

static void remove_on_signal(char *path) {
    static const int signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ};
    replace_unfinished(NULL, path);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) != 0 || action.sa_handler != SIG_DFL)
            continue;
        action = (struct sigaction){.sa_handler = remove_unfinished, .sa_flags = SA_RESETHAND};
        sigaction(signals[i], &action, NULL);
    }
}

static void open_temporary(struct output_file *file) {
    const char *slash = strrchr(file->path, '/');
    int directory_length = slash ? (int)(slash + 1 - file->path) : 0;
    char *path = xasprintf("%.*s.spananalyze-XXXXXX", directory_length, file->path);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0) {
        free(path);
        return;
    }
    file->temporary_path = path;
    remove_on_signal(path);
    file->stream = open_counted_stream(descriptor);
}

static void open_directly(struct output_file *file) {
    int descriptor = open(file->path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    file->is_terminal = isatty(descriptor);
    file->stream = open_counted_stream(descriptor);
}

static bool is_same_file(const struct stat *file, const char *path) {
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool give_up(struct output_file *file, struct error *error) {
    error_set(error, "cannot write %s: %s", file->path, strerror(errno));
    output_file_discard(file);
    return false;
}

bool output_file_open(struct output_file *file, const char *path, const char *const *inputs,
                      size_t input_count, struct error *error) {
    *file = (struct output_file){0};
    if (!*path)
        return FAIL(error, "the output file's name is empty");
    if (strcmp(path, "-") == 0) {
        file->stream = stdout;
        file->is_terminal = isatty(STDOUT_FILENO);
        return true;
    }
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    for (size_t i = 0; exists && i < input_count; i++)
        if (is_same_file(&existing, inputs[i]))
            return FAIL(error, "will not overwrite %s: it is the input", path);
    if (exists && !S_ISREG(existing.st_mode)) {
        file->path = xstrdup(path);
        open_directly(file);
    } else {
        // Through a link, the file is replaced and the link stays.
        char *resolved = realpath(path, NULL);
        file->path = resolved ? resolved : xstrdup(path);
        open_temporary(file);
    }
    return file->stream || give_up(file, error);
}

bool output_file_commit(struct output_file *file, struct error *error) {
    if (file->stream != stdout) { // main checks standard output
        errno = EIO;
        if (fflush(file->stream) != 0 || ferror(file->stream))
            return give_up(file, error);
        int closed = fclose(file->stream);
        file->stream = NULL;
        if (closed != 0 || (file->temporary_path && rename(file->temporary_path, file->path) != 0))
            return give_up(file, error);
    }
    output_file_discard(file); // the temporary name is gone, so this only releases
    return true;
}

void output_file_discard(struct output_file *file) {
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->temporary_path) {
        unlink(file->temporary_path);
        replace_unfinished(file->temporary_path, NULL);
    }
    free(file->temporary_path);
    free(file->path);
    *file = (struct output_file){0};
}
