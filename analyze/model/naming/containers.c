#include "analyze/model/naming/containers.h"

#include <string.h>

struct rule {
    const char *container;
    const char *function; // a pattern for the short name
    const char *argument; // if set, the whole name must hold it
    const char *made_of;  // a container whose code it calls for its own blocks
};

// The first that matches counts. The patterns fit libstdc++, libc++, Rust's library, libc and GLib.
static const struct rule rules[] = {
    {"string", .function = "^std*::basic_string::"},
    {"string", .function = "^std::string::"},
    {"string", .function = "^std*::to_string$"},
    {"string", "^std::operator+$", .argument = "basic_string<"},
    {"vector", .function = "^std*::vector::"},
    {"vector", .function = "^std::_Vector_base::"},
    {"deque", .function = "^std*::deque::"},
    {"deque", .function = "^std::_Deque_base::"},
    {"list node", .function = "^std*::list::"},
    {"list node", .function = "^std*::_List_base::"},
    {"list node", .function = "^std*::forward_list::"},
    {"list node", .function = "^std::_Fwd_list_base::"},
    {"set node", "^std::_Rb_tree::", .argument = "_Identity<"},
    {"map node", .function = "^std::_Rb_tree::"},
    {"map node", "^std*::__tree::", .argument = "__value_type<"},
    {"set node", .function = "^std*::__tree::"},
    {"map node", .function = "^std*::map::"},
    {"map node", .function = "^std*::multimap::"},
    {"set node", .function = "^std*::set::"},
    {"set node", .function = "^std*::multiset::"},
    {"hash buckets", .function = "^std*::_M_allocate_buckets$"},
    {"hash buckets", .function = "^std*::_Hashtable::_M_rehash"},
    {"hash buckets", .function = "^std*::__hash_table::*rehash"},
    {"hash node", .function = "^std*::_Hashtable_alloc::_M_allocate_node$"},
    {"hash node", .function = "^std*::__hash_table::__construct_node"},
    {"hash table", .function = "^std*::_Hashtable::"},
    {"hash table", .function = "^std*::_Map_base::"},
    {"hash table", .function = "^std*::__hash_table::"},
    {"hash table", .function = "^std*::unordered_*::"},
    {"shared_ptr", .function = "^std*::__shared_count::"},
    {"shared_ptr", .function = "^std*::allocate_shared$"},
    {"shared_ptr", .function = "^std*::make_shared$"},
    {"std::function", .function = "^std*::_Function_base::"},
    {"std::function", .function = "^std*::_Function_handler::"},
    {"std::function", .function = "^std*::function::"},

    {"String", "alloc::string::", .made_of = "Vec"},
    {"String", "^alloc::fmt::format", .made_of = "Vec"},
    {"String", "alloc::str::", .made_of = "Vec"},
    {"String", "^<str as alloc::", .made_of = "Vec"},
    {"String", "^<str>::", .made_of = "Vec"},
    {"VecDeque", "alloc::collections::vec_deque::", .made_of = "Vec"},
    {"B-tree node", "alloc::collections::btree::", .made_of = "Box"},
    {"list node", "alloc::collections::linked_list::", .made_of = "Box"},
    {"hash table", .function = "hashbrown::raw::"},
    {"Arc", "alloc::sync::Arc", .made_of = "Box"},
    {"Rc", "alloc::rc::Rc", .made_of = "Box"},
    {"Vec", .function = "alloc::raw_vec::"},
    {"Box", .function = "alloc::boxed::Box"},

    {"string", .function = "strdup$"},
    {"string", .function = "strndup$"},
    {"string", .function = "vasprintf"},
    {"string", .function = "^asprintf$"},
    {"string", .function = "^g_string_"},
    {"hash table", .function = "^g_hash_table_"},
    {"list node", .function = "^g_list_"},
    {"list node", .function = "^g_slist_"},
    {"array", .function = "^g_array_"},
    {"array", .function = "^g_ptr_array_"},
};

static bool follows(const struct rule *rule, const struct function *function) {
    return pattern_matches(rule->function, function->short_name) &&
           (!rule->argument || strstr(function->name, rule->argument));
}

static const struct rule *rule_of(struct site_namer *namer, const struct function *function) {
    uint8_t *known = ARRAY_AT(&namer->function_rules, function->id); // its index, plus one
    if (!*known)
        for (*known = 1; *known <= COUNT_OF(rules) && !follows(&rules[*known - 1], function);)
            ++*known;
    return *known <= COUNT_OF(rules) ? &rules[*known - 1] : NULL;
}

// The innermost container: a string that is made for a map's node is a string.
static const char *find_container(struct site_namer *namer, uint32_t stack,
                                  const struct blamed_frame *site) {
    struct analysis *analysis = namer->analysis;
    const char *found = NULL;
    for (uint32_t at = stack; at > UNKNOWN_STACK; at = analysis->catalog->stacks.items[at].parent) {
        uint32_t frame = analysis->catalog->stacks.items[at].frame;
        // The runtime's debug information is large, and its symbols say enough.
        struct source_frame outermost = {.function = analysis_function(analysis, frame)};
        struct source_frames sources = is_runtime_module(analysis_module_path(analysis, frame))
                                           ? (struct source_frames){&outermost, 1}
                                           : analysis_frames(analysis, frame);
        bool is_last = site->is_own && at == site->stack;
        for (size_t i = 0; i < sources.count && !(is_last && i == site->inline_index); i++) {
            const struct rule *rule = rule_of(namer, sources.items[i].function);
            if (rule && (!found || (rule->made_of && strcmp(rule->made_of, found) == 0)))
                found = rule->container;
        }
        if (is_last)
            break;
    }
    return found;
}

struct named_site name_site(struct site_namer *namer, uint32_t stack) {
    struct named_site *named = ARRAY_AT(&namer->sites, stack);
    if (!named->source.function) {
        struct blamed_frame site = blame_stack(namer->blame, stack);
        *named = (struct named_site){site.source, find_container(namer, stack, &site)};
    }
    return *named;
}

void site_namer_release(struct site_namer *namer) {
    free(namer->sites.items);
    free(namer->function_rules.items);
}
