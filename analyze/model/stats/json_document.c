#include "analyze/model/stats/json_document.h"

#include "analyze/support/string_table.h"

#include <errno.h>
#include <json-c/json_tokener.h>
#include <string.h>

enum { READ_BYTES = 1 << 16, ARRAY_DEPTH = 2 };

#define CUT_SHORT "%s: broken JSON: the file is empty or cut short"

static bool read_text(struct json_document *document, FILE *in, const char *file_name,
                      struct error *error) {
    for (size_t count = READ_BYTES; count == READ_BYTES; document->text.count += count) {
        document->text.items = array_reserve(document->text.items, &document->text.capacity,
                                             document->text.count + READ_BYTES + 1, 1);
        char *piece = document->text.items + document->text.count;
        count = fread(piece, 1, READ_BYTES, in);
        piece[count] = '\0';
        if (strlen(piece) != count)
            return FAIL(error, "%s is not JSON in UTF-8: it is binary, or was saved as UTF-16",
                        file_name);
        if (document->text.count + count > MAX_DOCUMENT_BYTES)
            return FAIL(error, "%s is larger than %d MiB", file_name, MAX_DOCUMENT_BYTES >> 20);
    }
    if (strncmp(document->text.items, "\xef\xbb\xbf", 3) == 0)
        memset(document->text.items, ' ', 3);
    return !ferror(in) || FAIL(error, "cannot read %s: %s", file_name, strerror(errno));
}

size_t json_document_line(const struct json_document *document, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += document->text.items[i] == '\n';
    return line;
}

static bool fail_at(const struct json_document *document, size_t offset, const char *kind,
                    const char *reason, struct error *error) {
    return FAIL(error, "%s, line %zu: %s%s", document->file_name,
                json_document_line(document, offset), kind, reason);
}

static size_t first_repeated_key(const struct json_document *document, size_t start) {
    size_t low = 0, high = document->repeated_keys.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (document->repeated_keys.items[middle] < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Gives json-c a range of the text. False if that is broken; `*tree` is set when a value is whole.
static bool feed(struct json_document *document, size_t start, size_t end,
                 struct json_object **tree, struct error *error) {
    struct json_tokener *parser = document->parser;
    for (size_t repeat = first_repeated_key(document, start);; repeat++) {
        bool is_last =
            repeat == document->repeated_keys.count || document->repeated_keys.items[repeat] >= end;
        size_t length = (is_last ? end : document->repeated_keys.items[repeat]) - start;
        errno = 0;
        *tree = json_tokener_parse_ex(parser, document->text.items + start, (int)length);
        enum json_tokener_error status = json_tokener_get_error(parser);
        size_t parsed = json_tokener_get_parse_end(parser);
        if (parsed < length && errno == ENOMEM) // which json-c before 0.17 has no status for
            exit_out_of_memory();
        if (status != json_tokener_success && status != json_tokener_continue)
            return fail_at(document, start + parsed,
                           "broken JSON: ", json_tokener_error_desc(status), error);
        if (is_last || status == json_tokener_success)
            return true;
        json_tokener_parse_ex(parser, REPEATED_KEY_PREFIX, sizeof REPEATED_KEY_PREFIX - 1);
        start += length;
    }
}

// A first pass, which follows brackets and quotes alone and leaves the grammar to json-c. It finds
// the elements and the repeated keys, checks the limits, and blanks the comments, since json-c
// reads on past the end of one that closes with two stars.
struct survey {
    struct json_document *document;
    const char *array_key;
    struct error *error;
    size_t offset;
    char previous; // the last character outside blanks and comments
    size_t depth;
    bool is_after_array_key;
    bool is_in_array;
    size_t array_start, array_end; // of what lies between its brackets
    size_t string_start, string_end;
    size_t outside_values, element_values;
    uint32_t container_count;
    uint32_t containers[MAX_JSON_NESTING + 1]; // the open ones' numbers, by depth
    struct string_table keys;
    struct id_map last_containers; // by (depth, key)
};

static bool is_in_element(const struct survey *survey) {
    return survey->is_in_array && survey->depth > ARRAY_DEPTH;
}

static bool refuse(const struct survey *survey, const char *reason) {
    return fail_at(survey->document, survey->offset, "", reason, survey->error);
}

// A missing bracket or quote shows here only later, so json-c may know of an earlier fault.
static bool is_sound_so_far(const struct survey *survey) {
    struct json_document *document = survey->document;
    struct json_object *tree = NULL;
    bool is_sound = feed(document, 0, survey->array_start ?: survey->offset, &tree, survey->error);
    if (is_sound && survey->array_end) {
        is_sound = feed(document, survey->array_end, survey->offset, &tree, survey->error);
    } else if (is_sound && document->elements.count) {
        struct json_element last = document->elements.items[document->elements.count - 1];
        is_sound = feed(document, last.start, last.end ?: survey->offset, &tree, survey->error);
    }
    json_object_put(tree);
    return is_sound;
}

static bool refuse_syntax(const struct survey *survey, const char *reason) {
    return is_sound_so_far(survey) &&
           fail_at(survey->document, survey->offset, "broken JSON: ", reason, survey->error);
}

static bool refuse_end(struct survey *survey) {
    return is_sound_so_far(survey) && FAIL(survey->error, CUT_SHORT, survey->document->file_name);
}

static void blank_comment(char *start) {
    const char *closer = start[1] == '/' ? "\n" : "*/";
    char *end = strstr(start + 2, closer);
    for (end = end ? end + strlen(closer) : strchr(start, '\0'); start < end; start++)
        *start = *start == '\n' ? '\n' : ' ';
}

// Stops on the closing quote.
static bool pass_string(struct survey *survey) {
    const char *text = survey->document->text.items;
    size_t end = survey->string_start = survey->offset + 1;
    while (text[end += strcspn(text + end, "\"\\\n")] == '\\')
        end += text[end + 1] ? 2 : 1;
    if (text[end] != '"')
        return text[end] ? refuse_syntax(survey, "a quote is missing") : refuse_end(survey);
    survey->offset = survey->string_end = end;
    return true;
}

static uint32_t intern_key(struct survey *survey) {
    const char *key = survey->document->text.items + survey->string_start;
    size_t length = survey->string_end - survey->string_start;
    if (!memchr(key, '\\', length))
        return string_intern_bytes(&survey->keys, key, length);
    struct json_object *decoded =
        json_tokener_parse_ex(survey->document->parser, key - 1, (int)length + 2);
    uint32_t id = string_intern(&survey->keys, json_object_get_string(decoded) ?: "");
    json_object_put(decoded);
    json_tokener_reset(survey->document->parser);
    return id;
}

static void note_key(struct survey *survey) {
    uint32_t key = intern_key(survey), container = survey->containers[survey->depth];
    uint64_t place = id_pair((uint32_t)survey->depth, key);
    if (id_map_find(&survey->last_containers, place) == container)
        ARRAY_PUSH(&survey->document->repeated_keys, survey->string_start);
    id_map_set(&survey->last_containers, place, container);
    survey->is_after_array_key =
        survey->depth == 1 && strcmp(string_text(&survey->keys, key), survey->array_key) == 0;
}

// Each value but a container's first follows a comma.
static bool count_value(struct survey *survey) {
    size_t *values = is_in_element(survey) ? &survey->element_values : &survey->outside_values;
    return ++*values <= MAX_TREE_VALUES ||
           refuse(survey, "more than 2,000,000 values in one place");
}

static bool open_container(struct survey *survey, char bracket) {
    if (survey->depth == MAX_JSON_NESTING)
        return refuse(survey, "nested more than 32 deep");
    if (bracket == '[' && survey->previous == ':' && survey->is_after_array_key) {
        if (survey->array_start)
            return refuse(survey, "this key occurs twice");
        survey->is_in_array = true;
        survey->array_start = survey->offset + 1;
    }
    survey->containers[++survey->depth] = survey->container_count++;
    return count_value(survey);
}

static bool close_container(struct survey *survey) {
    if (survey->depth == 0)
        return refuse_syntax(survey, "a bracket too many");
    if (survey->previous == ',')
        return refuse_syntax(survey, "a comma before a closing bracket");
    struct json_document *document = survey->document;
    if (--survey->depth == ARRAY_DEPTH && survey->is_in_array)
        document->elements.items[document->elements.count - 1].end = survey->offset + 1;
    return true;
}

// json-c never sees what lies between the elements.
static bool survey_array(struct survey *survey, char character) {
    bool follows_element = survey->previous != '[' && survey->previous != ',';
    if (character == '{' && !follows_element) {
        ARRAY_PUSH(&survey->document->elements, (struct json_element){survey->offset, 0});
        survey->element_values = 0;
        return open_container(survey, character);
    }
    if (character == ']') {
        if (!close_container(survey))
            return false;
        survey->is_in_array = false;
        survey->array_end = survey->offset;
        return true;
    }
    if (follows_element)
        return character == ',' || refuse_syntax(survey, "expected ',' or ']'");
    return refuse_syntax(survey, "expected an object");
}

static bool survey_character(struct survey *survey, char character) {
    if (survey->is_in_array && survey->depth == ARRAY_DEPTH)
        return survey_array(survey, character);
    if (survey->depth == 0 && survey->container_count)
        return refuse_syntax(survey, "more follows the last bracket");
    switch (character) {
    case '"':
        return pass_string(survey);
    case '\'':
        return refuse_syntax(survey, "a text needs double quotes");
    case '{':
    case '[':
        return open_container(survey, character);
    case '}':
    case ']':
        return close_container(survey);
    case ',':
        return count_value(survey);
    case ':':
        if (survey->previous == '"')
            note_key(survey);
        return true;
    default:
        return true;
    }
}

static bool run_survey(struct survey *survey) {
    char *text = survey->document->text.items;
    for (char character; (character = text[survey->offset]); survey->offset++) {
        if (character == '/' &&
            (text[survey->offset + 1] == '/' || text[survey->offset + 1] == '*'))
            blank_comment(text + survey->offset);
        else if (character == '\v' || character == '\f')
            text[survey->offset] = ' ';
        if (strchr(" \t\r\n", text[survey->offset]))
            continue;
        if (!survey_character(survey, character))
            return false;
        survey->previous = character;
    }
    return (survey->previous && survey->depth == 0) || refuse_end(survey);
}

bool json_document_read(struct json_document *document, FILE *in, const char *file_name,
                        const char *array_key, struct error *error) {
    document->file_name = file_name;
    document->parser = json_tokener_new_ex(MAX_JSON_NESTING + 1);
    if (!document->parser)
        exit_out_of_memory();
    json_tokener_set_flags(document->parser, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    struct survey survey = {.document = document, .array_key = array_key, .error = error};
    bool is_valid = read_text(document, in, file_name, error) && run_survey(&survey);
    string_table_release(&survey.keys);
    id_map_release(&survey.last_containers);
    if (!is_valid || !feed(document, 0, survey.array_start, &document->root, error))
        return false;
    return document->root ||
           feed(document, survey.array_end, document->text.count, &document->root, error);
}

struct json_object *json_document_element(struct json_document *document, size_t index,
                                          struct error *error) {
    const struct json_element *element = &document->elements.items[index];
    struct json_object *tree = NULL;
    json_tokener_reset(document->parser);
    if (feed(document, element->start, element->end, &tree, error) && !tree)
        error_set(error, CUT_SHORT, document->file_name);
    return tree;
}

void json_document_release(struct json_document *document) {
    json_object_put(document->root);
    if (document->parser)
        json_tokener_free(document->parser);
    free(document->elements.items);
    free(document->repeated_keys.items);
    free(document->text.items);
}
