#include "analyze/stats/json_document.h"

#include <errno.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum { READ_BYTES = 1 << 16, ARRAY_DEPTH = 2 };

// A first pass, which checks the syntax and the limits and finds the elements.
struct survey {
    struct json_document *document;
    const char *array_key;
    yajl_handle parser;
    const char *fault; // why a callback stopped it
    size_t depth;
    bool is_after_key;
    bool is_in_array;
    size_t array_start, array_end; // of what lies between its brackets
    size_t outside_values, element_values;
    size_t line, line_counted_to;
};

static size_t line_at(struct survey *survey, size_t offset) {
    const struct json_document *document = survey->document;
    for (; survey->line_counted_to < offset; survey->line_counted_to++)
        survey->line += document->text.items[survey->line_counted_to] == '\n';
    return survey->line;
}

static int stop(struct survey *survey, const char *fault) {
    survey->fault = fault;
    return 0;
}

static int on_value(void *context) {
    struct survey *survey = context;
    if (survey->is_in_array && survey->depth == ARRAY_DEPTH)
        return stop(survey, "expected an object");
    size_t *values = survey->is_in_array ? &survey->element_values : &survey->outside_values;
    survey->is_after_key = false;
    return ++*values <= MAX_TREE_VALUES || stop(survey, "more than 2,000,000 values in one place");
}

static int on_boolean(void *context, int value) {
    (void)value;
    return on_value(context);
}

static int on_number(void *context, const char *text, size_t length) {
    (void)text, (void)length;
    return on_value(context);
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    return on_number(context, (const char *)text, length);
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    struct survey *survey = context;
    survey->is_after_key = survey->depth == 1 && length == strlen(survey->array_key) &&
                           memcmp(text, survey->array_key, length) == 0;
    return 1;
}

static int descend(struct survey *survey) {
    return ++survey->depth <= MAX_JSON_NESTING || stop(survey, "nested more than 32 deep");
}

static int on_object(void *context) {
    struct survey *survey = context;
    if (!survey->is_in_array || survey->depth != ARRAY_DEPTH)
        return on_value(survey) && descend(survey);
    size_t start = yajl_get_bytes_consumed(survey->parser) - 1;
    ARRAY_PUSH(&survey->document->elements,
               (struct json_element){start, start, line_at(survey, start)});
    survey->element_values = 0;
    return descend(survey);
}

static int on_array(void *context) {
    struct survey *survey = context;
    bool is_the_array = survey->is_after_key;
    if (is_the_array && survey->array_end)
        return stop(survey, "this key occurs twice");
    if (!on_value(survey))
        return 0;
    if (is_the_array) {
        survey->is_in_array = true;
        survey->array_start = yajl_get_bytes_consumed(survey->parser);
    }
    return descend(survey);
}

static int on_close(void *context) {
    struct survey *survey = context;
    struct json_document *document = survey->document;
    size_t end = yajl_get_bytes_consumed(survey->parser);
    survey->depth--;
    if (survey->is_in_array && survey->depth == ARRAY_DEPTH) {
        document->elements.items[document->elements.count - 1].end = end;
    } else if (survey->is_in_array && survey->depth < ARRAY_DEPTH) {
        survey->is_in_array = false;
        survey->array_end = end - 1;
    }
    return 1;
}

static bool run_survey(struct survey *survey, const char *file_name, struct error *error) {
    static const yajl_callbacks callbacks = {on_value,  on_boolean, NULL,      NULL,
                                             on_number, on_string,  on_object, on_key,
                                             on_close,  on_array,   on_close};
    const unsigned char *text = (const unsigned char *)survey->document->text.items;
    yajl_handle parser = survey->parser = yajl_alloc(&callbacks, NULL, survey);
    if (!parser)
        exit_out_of_memory();
    yajl_config(parser, yajl_allow_comments, 1);
    bool is_valid = yajl_parse(parser, text, survey->document->text.count) == yajl_status_ok;
    size_t offset = yajl_get_bytes_consumed(parser);
    size_t line = line_at(survey, offset < survey->document->text.count ? offset : 0);
    if (is_valid && yajl_complete_parse(parser) != yajl_status_ok) {
        is_valid = FAIL(error, "%s: broken JSON: the file is empty or cut short", file_name);
    } else if (survey->fault) {
        error_set(error, "%s, line %zu: %s", file_name, line, survey->fault);
    } else if (!is_valid) {
        char *reason = (char *)yajl_get_error(parser, 0, NULL, 0);
        error_set(error, "%s, line %zu: broken JSON: %.*s", file_name, line,
                  (int)strcspn(reason, ".\n"), reason);
        yajl_free_error(parser, (unsigned char *)reason);
    }
    yajl_free(parser);
    return is_valid;
}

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

// The survey has shown the text to be valid.
static yajl_val parse_tree(const char *text) {
    yajl_val tree = yajl_tree_parse(text, NULL, 0);
    if (!tree)
        exit_out_of_memory();
    return tree;
}

bool json_document_read(struct json_document *document, FILE *in, const char *file_name,
                        const char *array_key, struct error *error) {
    struct survey survey = {.document = document, .array_key = array_key, .line = 1};
    if (!read_text(document, in, file_name, error) || !run_survey(&survey, file_name, error))
        return false;
    const char *text = document->text.items;
    char *outside = xasprintf("%.*s%s", (int)survey.array_start, text, text + survey.array_end);
    document->root = parse_tree(outside);
    free(outside);
    return true;
}

yajl_val json_document_element(struct json_document *document, size_t index) {
    const struct json_element *element = &document->elements.items[index];
    document->text.items[element->end] = '\0'; // what follows it is in no other element
    return parse_tree(document->text.items + element->start);
}

void json_document_release(struct json_document *document) {
    yajl_tree_free(document->root);
    free(document->elements.items);
    free(document->text.items);
}
