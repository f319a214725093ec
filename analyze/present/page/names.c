#include "analyze/present/page/names.h"

#include "analyze/model/naming/span_paths.h"
#include "analyze/support/text.h"
#include "collector/format/container.h"

#include <string.h>

enum { NAME_WIDTH = 240, TEXT_WIDTH = 600, PATH_NAMES = 16, LABEL_PUNCTUATION_BYTES = 22 };

struct page_label {
    bool is_span;
    uint32_t hash;
    char *name;
    char *short_name; // NULL if it is the same
};

static char *fitted(const char *text, char *(*shorten)(const char *, size_t), size_t width) {
    char *escaped = text_escape(text);
    char *result = shorten(escaped, width);
    free(escaped);
    return result;
}

uint32_t label_hash(const struct label *label) {
    return check_more(CHECK_SEED + label->kind, label->name, strlen(label->name));
}

uint32_t page_label(struct page_labels *labels, const struct label *label) {
    char *key = xasprintf("%c%s", label->kind == LABEL_SPAN ? 's' : 'f', label->name);
    uint32_t id = string_intern(&labels->keys, key);
    free(key);
    if (id < labels->all.count)
        return id;
    struct page_label added = {label->kind == LABEL_SPAN, label_hash(label),
                               fitted(label->name, text_shorten_name, NAME_WIDTH), NULL};
    labels->size_bytes += LABEL_PUNCTUATION_BYTES + strlen(added.name);
    if (strcmp(label->name, label->short_name) != 0) {
        added.short_name = fitted(label->short_name, text_shorten_name, NAME_WIDTH);
        labels->size_bytes += strlen(added.short_name);
    }
    // Each '<' of a template takes six bytes in a page.
    for (const char *at = added.name; (at = strchr(at, '<')); at++)
        labels->size_bytes += strlen("u003c");
    ARRAY_PUSH(&labels->all, added);
    return id;
}

uint32_t page_span_label(struct page_labels *labels, const char *name) {
    return page_label(labels, &(struct label){LABEL_SPAN, .name = name, .short_name = name});
}

void json_page_labels(struct json *json, const struct page_labels *labels) {
    json_begin_array(json, "labels");
    for (size_t i = 0; i < labels->all.count; i++) {
        const struct page_label *label = &labels->all.items[i];
        json_begin_array(json, NULL);
        json_uint(json, NULL, label->is_span);
        json_string(json, NULL, label->name);
        json_uint(json, NULL, label->hash);
        if (label->short_name)
            json_string(json, NULL, label->short_name);
        json_end_array(json);
    }
    json_end_array(json);
}

void page_labels_release(struct page_labels *labels) {
    for (size_t i = 0; i < labels->all.count; i++) {
        free(labels->all.items[i].name);
        free(labels->all.items[i].short_name);
    }
    free(labels->all.items);
    string_table_release(&labels->keys);
}

void json_page_text(struct json *json, const char *key, const char *text) {
    char *shown = text ? fitted(text, text_shorten, TEXT_WIDTH) : NULL;
    json_string(json, key, shown);
    free(shown);
}

void json_page_source(struct json *json, const char *key, const char *function, const char *file,
                      uint32_t line) {
    json_begin_object(json, key);
    char *name = fitted(function, text_shorten_name, NAME_WIDTH); // as its label has it
    json_string(json, "function", name);
    free(name);
    json_page_text(json, "file", file);
    json_uint(json, "line", line);
    json_end_object(json);
}

char *page_path_text(const struct catalog *catalog, uint32_t path) {
    const char **names = path_names(catalog, catalog_step, path, PATH_NAMES);
    char *text = xstrdup("");
    for (const char **name = names; *name; name++) {
        char *shown = fitted(*name, text_shorten_name, NAME_WIDTH);
        char *longer = xasprintf("%s%s%s", text, name == names ? "" : " > ", shown);
        free(shown);
        free(text);
        text = longer;
    }
    free(names);
    return text;
}

void json_page_path(struct json *json, const char *key, const struct catalog *catalog,
                    uint32_t path) {
    char *text = page_path_text(catalog, path);
    json_string(json, key, path == ROOT_PATH ? NULL : text);
    free(text);
}

void json_page_thread(struct json *json, const struct analysis *analysis, uint32_t id) {
    const struct thread_info *thread = &analysis->catalog->threads.items[id];
    json_uint(json, "pid", analysis->trace->processes.items[thread->process].pid);
    json_uint(json, "tid", thread->tid);
    json_page_text(json, "name", catalog_name(analysis->catalog, thread->name));
}
