// The names of a cost tree's nodes, interned so that nodes compare by id: spans, functions, and
// functions at one line.
#ifndef ANALYZE_MODEL_NAMING_LABELS_H
#define ANALYZE_MODEL_NAMING_LABELS_H

#include "analyze/model/naming/blame.h"

enum label_kind { LABEL_SPAN, LABEL_FUNCTION };

// Labels that every table has.
enum {
    ROOT_LABEL,    // a span: all that is outside every other
    CUT_LABEL,     // a function: the callers that a cut stack lacks
    LIBRARY_LABEL, // a function: a stack with no frame to show
};

// The texts live as long as the analysis.
struct label {
    enum label_kind kind;
    uint32_t without_line; // the label of the name alone; its own id if it has no line
    const char *name;
    const char *short_name; // a function's, without parameters and template arguments
    const char *file;       // NULL unless labels have lines and it is known
    uint32_t line;
    bool is_offset;                  // a function that has only a module and an offset for a name
    const struct function *function; // NULL for a span, and for the labels that every table has
};

struct label_list {
    const uint32_t *ids; // until the next call
    size_t count;
};

struct labels {
    ARRAY(struct label) all; // by id
    bool hides_wrappers;     // set it first to treat allocator wrappers as library frames

    struct analysis *analysis; // the rest is private
    struct blame *blame;
    bool with_lines;
    struct id_map name_ids, file_ids, place_ids, line_ids;
    ARRAY(struct frame_labels) frames;
    ARRAY(uint32_t) frame_label_ids;
};

// With `blame`, library frames get no label. `with_lines` tells a function's lines apart.
struct labels *labels_create(struct analysis *analysis, struct blame *blame, bool with_lines);
void labels_destroy(struct labels *labels);

// `name` is the catalog's.
uint32_t label_of_span(struct labels *labels, uint32_t name);
uint32_t label_of_source(struct labels *labels, const struct source_frame *source);
// LIBRARY_LABEL if the stack had no frame to blame.
uint32_t label_of_site(struct labels *labels, const struct blamed_frame *site);
// The functions at a frame of the catalog, inlined ones too, outermost first.
struct label_list labels_of_frame(struct labels *labels, uint32_t frame);

// For --search: whether the pattern matches the name or the file's name. One with a slash is
// matched against the file's whole path.
bool label_matches_search(const struct label *label, const char *pattern);

#endif
