#include "analyze/model/patching/span_pattern.h"

#include "analyze/support/pattern.h"
#include "analyze/symbols/names.h"
#include "collector/format/patching.h"

#include <ctype.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define SPACES " \t\r\n"

enum { LABEL_REGISTERS = 6, LONGEST_COMPARED_NAME = 200 };

// Demangling every symbol of a compiler takes half a second, so most are ruled out by a word.
static char *find_word(const char *name) {
    static const char unspelled[] =
        "operator new delete co_await std allocator basic_string basic_istream basic_ostream "
        "basic_iostream anonymous namespace lambda unnamed type closure shim vtable impl for as";
    char *longest = xstrdup("");
    const char *end = name + strcspn(name, "(<[{");
    const char *conversion = strstr(name, "operator");
    end = conversion && conversion < end ? conversion : end;
    for (const char *at = name; at < end; at++) {
        size_t length = strspn(at, WORD_LETTERS);
        if (length > strlen(longest) && !memmem(unspelled, sizeof unspelled, at, length)) {
            free(longest);
            longest = xasprintf("%.*s", (int)length, at);
        }
        at += length;
    }
    return longest;
}

static bool parse_one(span_patterns *patterns, const char *typed, struct error *error) {
    const char *label = strrchr(typed, '@');
    int length = (int)(label ? (size_t)(label - typed) : strlen(typed));
    if (label && (strlen(label) != strlen("@argN") || strncmp(label, "@arg", 4) != 0 ||
                  label[4] < '1' || label[4] > '0' + LABEL_REGISTERS))
        return FAIL(error, "'%s': a label is @arg1 to @arg6", typed);
    if (!length)
        return FAIL(error, "'%s' names no function", typed);
    struct span_pattern pattern = {
        .typed = xstrdup(typed),
        .name = xasprintf("%.*s", length, typed),
        .anchored = xasprintf("^%.*s$", length, typed),
        .label_argument = label ? (unsigned)(label[4] - '0') : 0,
    };
    pattern.word = find_word(pattern.name);
    ARRAY_PUSH(patterns, pattern);
    return true;
}

bool span_patterns_parse(span_patterns *patterns, const char *text, struct error *error) {
    bool is_right = true;
    while (*(text += strspn(text, SPACES ";"))) {
        size_t length = (size_t)(strchrnul(text, PATTERN_SEPARATOR) - text);
        while (strchr(SPACES, text[length - 1]))
            length--;
        char *typed = xasprintf("%.*s", (int)length, text);
        is_right &= parse_one(patterns, typed, error);
        free(typed);
        text += length;
    }
    return is_right;
}

void span_patterns_release(span_patterns *patterns) {
    for (size_t i = 0; i < patterns->count; i++) {
        struct span_pattern *pattern = &patterns->items[i];
        free(pattern->typed);
        free(pattern->name);
        free(pattern->anchored);
        free(pattern->word);
        for (size_t j = 0; j < NEAR_NAMES; j++)
            free(pattern->near[j].name);
    }
    ARRAY_RELEASE(patterns);
}

// With brackets, a pattern may spell out the template arguments, and the parameters too.
static bool matches_in_full(const struct span_pattern *pattern, const char *name) {
    char *with_any_parameters = xasprintf("^%s(", pattern->name);
    bool matches =
        pattern_matches(pattern->anchored, name) || pattern_matches(with_any_parameters, name);
    free(with_any_parameters);
    return matches;
}

// C++'s adjusting thunks and wrappers of thread-locals only lead to the real function.
static bool is_compilers(const char *symbol) {
    return strncmp(symbol, "_ZT", 3) == 0 || strstr(symbol, ".cold");
}

char *span_pattern_match(const struct span_pattern *pattern, const char *symbol) {
    if (!strstr(symbol, pattern->word) || is_compilers(symbol))
        return NULL;
    char *name = readable_name(symbol);
    char *short_name = shortened_name(name);
    bool matches = pattern_matches(pattern->anchored, short_name) ||
                   strcmp(pattern->name, symbol) == 0 ||
                   (is_mangled(pattern->name) && pattern_matches(pattern->anchored, symbol)) ||
                   (strpbrk(pattern->name, "(<") && matches_in_full(pattern, name));
    free(name);
    if (matches)
        return short_name;
    free(short_name);
    return NULL;
}

// The fewest letters to add, drop or change so that the pattern matches. What the name has before
// or after the match costs a quarter as much, and its namespaces as much as one such letter.
static uint32_t distance(const char *pattern, const char *name) {
    enum { LETTER = 4 };
    size_t length = strlen(name);
    uint32_t row[LONGEST_COMPARED_NAME + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j && name[j - 1] == ':' ? 1 : (uint32_t)j;
    for (; *pattern; pattern++) {
        uint32_t step = *pattern == '*' ? 0 : LETTER;
        uint32_t diagonal = row[0];
        row[0] += step;
        for (size_t j = 1; j <= length; j++) {
            uint32_t changed = diagonal + (*pattern == name[j - 1]                     ? 0
                                           : tolower(*pattern) == tolower(name[j - 1]) ? 1
                                                                                       : step);
            diagonal = row[j];
            row[j] = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + step;
            row[j] = changed < row[j] ? changed : row[j];
        }
    }
    uint32_t least = UINT32_MAX;
    for (size_t j = 0; j <= length; j++)
        least = row[j] + length - j < least ? row[j] + (uint32_t)(length - j) : least;
    return least;
}

// One or two slips leave a third of the word as it should be.
static bool shares_a_third(const char *word, const char *symbol) {
    enum { PARTS = 3, SHORTEST_PART = 3, LONGEST_PART = 16 };
    size_t length = strlen(word), part = length / PARTS;
    part = part < SHORTEST_PART ? SHORTEST_PART : part > LONGEST_PART ? LONGEST_PART : part;
    char piece[LONGEST_PART + 1] = "";
    if (length <= part)
        return strcasestr(symbol, word);
    for (size_t i = 0; i < PARTS; i++)
        if (strcasestr(symbol, memcpy(piece, word + i * (length - part) / (PARTS - 1), part)))
            return true;
    return false;
}

void span_pattern_compare(struct span_pattern *pattern, const char *symbol) {
    if (is_compilers(symbol) || !shares_a_third(pattern->word, symbol))
        return;
    char *name = readable_name(symbol);
    struct near_name near = {shortened_name(name), 0};
    free(name);
    bool is_new = strlen(near.name) <= LONGEST_COMPARED_NAME;
    for (size_t i = 0; i < NEAR_NAMES && is_new; i++)
        is_new = !pattern->near[i].name || strcmp(pattern->near[i].name, near.name) != 0;
    near.distance = is_new ? distance(pattern->name, near.name) : 0;
    for (size_t i = 0; i < NEAR_NAMES && is_new && near.name; i++) {
        struct near_name other = pattern->near[i];
        if (!other.name || near.distance < other.distance) {
            pattern->near[i] = near;
            near = other;
        }
    }
    free(near.name);
}
