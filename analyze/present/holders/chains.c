#include "analyze/present/holders/chains.h"

#include "analyze/support/units.h"

#include <inttypes.h>
#include <string.h>

// A further chain is told if it holds a tenth of the site's bytes.
enum { NOTABLE_CHAIN_DIVISOR = 10 };

static void write_chain(FILE *out, const struct holder_chain *chain) {
    fputs(chain->root.text, out);
    if (chain->root.file)
        fprintf(out, " (%s:%" PRIu32 ")", basename(chain->root.file), chain->root.line);
    for (size_t i = 0; i < chain->link_count; i++)
        fprintf(out, " > %s", chain->links[i]);
}

// Texts are interned.
static bool is_on_the_way(const struct holder_chain *chain, const struct holder_chain *longer) {
    return chain->root.text == longer->root.text && chain->root.file == longer->root.file &&
           chain->link_count < longer->link_count &&
           memcmp((const void *)chain->links, (const void *)longer->links,
                  chain->link_count * sizeof *chain->links) == 0;
}

// Chains of which one continues the other are told as one: the longer, unless that holds little.
static struct holder_chains join_chains(const struct holder_chains *chains) {
    struct holder_chains joined = {.bytes = chains->bytes};
    for (const struct holder_chain *next = chains->items; next < chains->items + chains->count;
         next++) {
        struct holder_chain *at = joined.items, *end = joined.items + joined.count;
        bool is_notable = next->bytes > chains->bytes / NOTABLE_CHAIN_DIVISOR;
        while (at < end && !is_on_the_way(next, at) && !is_on_the_way(at, next))
            at++;
        struct holder_chain sum =
            at == end || (is_notable && is_on_the_way(at, next)) ? *next : *at;
        sum.bytes = saturating_sum(at->bytes, next->bytes);
        joined.count += at == end;
        for (; at > joined.items && at[-1].bytes < sum.bytes; at--)
            *at = at[-1];
        *at = sum;
    }
    return joined;
}

char *held_by_text(const struct holder_chains *all, size_t most) {
    if (!all->count)
        return NULL;
    struct holder_chains joined = join_chains(all), *chains = &joined;
    uint64_t notable_bytes = chains->bytes / NOTABLE_CHAIN_DIVISOR;
    bool has_one_holder = chains->bytes - chains->items[0].bytes <= notable_bytes;
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    for (size_t i = 0; out && i < chains->count && i < most; i++) {
        const struct holder_chain *chain = &chains->items[i];
        if (i && chain->bytes <= notable_bytes)
            break;
        fputs(i ? "; " : "", out);
        if (!has_one_holder)
            fprintf(out, "%.0f%% ", 100 * (double)chain->bytes / (double)chains->bytes);
        fputs(i ? "by " : "held by ", out);
        write_chain(out, chain);
    }
    if (!out || fclose(out) != 0)
        exit_out_of_memory();
    return text;
}

void json_held_by(struct json *json, const struct holder_chains *chains) {
    json_begin_array(json, "held_by");
    for (const struct holder_chain *chain = chains->items; chain < chains->items + chains->count;
         chain++) {
        json_begin_object(json, NULL);
        json_string(json, "root", chain->root.text);
        json_string(json, "kind", chain->root.kind);
        json_string(json, "file", chain->root.file);
        json_uint(json, "line", chain->root.line);
        json_begin_array(json, "path");
        for (size_t i = 0; i < chain->link_count; i++)
            json_string(json, NULL, chain->links[i]);
        json_end_array(json);
        json_uint(json, "bytes", chain->bytes);
        json_uint(json, "blocks", chain->blocks);
        json_end_object(json);
    }
    json_end_array(json);
}
