#include "collector/readings/title.h"

#include "collector/file/trace_file.h"
#include "collector/state/process_state.h"
#include "collector/system/host_memory.h"
#include "collector/system/text.h"

enum { TITLE_BYTES = 256, USERS_BYTES = 32 << 10, NUMBER_BYTES = 24 };

static uintptr_t title_place;
static const char *first_argument;
static _Atomic uint32_t noted_check; // 0 for no title, and the trace's owner
static _Atomic uint64_t noted_ns;

void title_start(const char *place, const char *original) {
    title_place = (uintptr_t)place;
    first_argument = original;
}

void title_forget(void) {
    noted_check = 0;
    noted_ns = 0;
}

// A program that only cuts its first argument short, as dirname does, has set none.
static size_t read_title(char title[TITLE_BYTES]) {
    long length =
        host_text_length(&(struct checked_pages){0}, (const char *)title_place, TITLE_BYTES);
    if (length <= 0)
        return 0;
    memcpy(title, (const char *)title_place, (size_t)length);
    if (strncmp(title, first_argument, (size_t)length) == 0)
        return 0;
    while (length && title[length - 1] == ' ')
        length--;
    return (size_t)length;
}

// getpwuid would allocate, and load modules. A user that the file lacks goes by its number.
static struct iovec find_user_name(uint32_t user, char users[USERS_BYTES]) {
    read_small_file("/etc/passwd", users, USERS_BYTES);
    for (const char *line = users; *line; line += *line == '\n') {
        size_t length = strcspn(line, ":\n");
        const char *field = line + length + (line[length] == ':'); // the password's
        field += strcspn(field, ":\n");
        uint64_t id = 0;
        if (*field++ == ':' && text_take_number(&field, 10, &id) && id == user)
            return (struct iovec){(void *)line, length};
        line += strcspn(line, "\n");
    }
    struct text number = text_in(users, NUMBER_BYTES);
    text_add_number(&number, user, 10);
    return (struct iovec){users, number.length};
}

void title_note(bool is_urgent) {
    uint64_t now_ns = read_machine_ns(&process.clock);
    if (!is_urgent && noted_ns && now_ns - noted_ns < NS_PER_SECOND)
        return;
    char title[TITLE_BYTES], users[USERS_BYTES];
    size_t length = read_title(title);
    long user = KERNEL(geteuid);
    bool is_owner = user < 0 || user == trace_file_owner();
    uint32_t check = length || !is_owner ? check_more((uint32_t)user, title, length) | 1 : 0;
    if (atomic_exchange(&noted_check, check) == check)
        return;
    noted_ns = now_ns;
    trace_file_append(&(struct entry){
        ENTRY_TITLE, ENTRY_NUMBERS(is_owner ? trace_file_owner() : (uint64_t)user),
        .texts = {is_owner ? (struct iovec){title, 0} : find_user_name((uint32_t)user, users),
                  {title, length}},
        .text_count = 2});
}
